// Products, convolutions and pooling.
#include <tarn/autograd/conv.hpp>
#include <tarn/autograd/distances.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/pooling.hpp>
#include <tarn/autograd/resize.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

// tarn's products are for floating numbers, and those would round large integers.
Tensor integer_product(const Tensor& a, const Tensor& b) {
  if (b.dim() == 1) return integer_product(a, b.unsqueeze(-1)).squeeze(-1);
  if (a.dim() == 1) return integer_product(a.unsqueeze(0), b).squeeze(-2);
  check(a.size(-1) == b.size(-2), "the shapes ", a.shape(), " and ", b.shape(), " do not match");
  Tensor total = a.sum(-1, true) * b.sum(-2, true) * 0;
  for (Index k = 0; k < a.size(-1); ++k) total = total + a.slice(-1, k, k + 1) * b.slice(-2, k, k + 1);
  return total;
}

void check_product(const Args& in, const Tensor& a, const Tensor& b) {
  if (a.dim() < 2 || b.dim() < 2) return;
  const Index batch = core::broadcast("matmul", a.shape().sub(0, a.dim() - 2), b.shape().sub(0, b.dim() - 2)).numel();
  in.check_room({batch, a.size(-2), b.size(-1)});
  if (b.dim() > 2) in.check_room({batch, a.size(-1), std::max(a.size(-2), b.size(-1))});
}

Kernel gemm(Settings& settings) {
  settings.accept({"broadcast"});
  const double alpha = settings.real("alpha", 1);
  const double beta = settings.real("beta", 1);
  return [=, turn_a = settings.flag("transA"), turn_b = settings.flag("transB")](const Args& in) {
    const Tensor x = turn_a && in[0].dim() > 1 ? in[0].transpose(-1, -2) : in[0];
    const Tensor weight = turn_b ? in[1] : in[1].transpose(0, 1);
    const Tensor bias = beta != 0 ? in[2] : Tensor();
    check_product(in, x, weight.transpose(0, 1));
    if (!is_floating(x.dtype())) {
      const Tensor y = alpha * integer_product(x, weight.transpose(0, 1)).to(float64);
      return (bias.defined() ? y + beta * bias.to(float64) : y).to(x.dtype());
    }
    if (alpha == 1 && (!bias.defined() || (beta == 1 && bias.shape() == Shape{weight.size(0)})))
      return linear(x, weight, bias);
    return bias.defined() ? alpha * linear(x, weight) + beta * bias : alpha * linear(x, weight);
  };
}

Kernel matrix_product(Settings&) {
  return [](const Args& in) {
    check_product(in, in[0], in[1]);
    if (!is_floating(in[0].dtype())) return integer_product(in[0], in[1]);
    return in[1].dim() == 2 ? linear(in[0], in[1].transpose(0, 1)) : matmul(in[0], in[1]);
  };
}

// The attributes that all operators with sliding windows have.
struct Sliding {
  explicit Sliding(Settings& settings)
      : kernel(settings.sizes("kernel_shape", 1)),
        strides(settings.sizes("strides", 1)),
        dilations(settings.sizes("dilations", 1)),
        pads(settings.sizes("pads", 0, 2)),
        auto_pad(settings.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    const bool is_padded = std::any_of(pads.begin(), pads.end(), [](Index cells) { return cells > 0; });
    settings.refuse_unless(auto_pad == "NOTSET" || !is_padded, "both pads and auto_pad");
  }

  // With a value for each spatial axis of x.
  Sliding on(const Tensor& x, const Tensor& weight = {}) const {
    const int rank = x.dim() - 2;
    check(rank >= 1 && rank <= 3, "the input must have 1 to 3 spatial axes, got shape ", x.shape());
    Sliding full = *this;
    if (weight.defined()) {
      check(weight.dim() == x.dim(), "the weight ", weight.shape(), " does not have the rank of input ", x.shape());
      full.kernel = weight.shape().sub(2, x.dim());
      check(kernel.empty() || kernel == full.kernel, "the weight ", weight.shape(), " does not have the kernel ",
            kernel);
    }
    if (strides.empty()) full.strides = Shape::filled(rank, 1);
    if (dilations.empty()) full.dilations = Shape::filled(rank, 1);
    if (pads.empty()) full.pads = Shape::filled(2 * rank, 0);
    check(full.rank() == rank && full.strides.size() == rank && full.dilations.size() == rank &&
              full.pads.size() == 2 * rank,
          "the attributes do not have a value for each spatial axis of input ", x.shape());
    return full;
  }

  // Sliding needs the padded input, and gives `channels` values for each window.
  void check_room(const Args& in, Index channels) const {
    Shape padded = in[0].shape(), output = padded;
    output[1] = channels;
    for (int i = 0; i < rank(); ++i) {
      padded[2 + i] += is_same() ? (kernel[i] - 1) * dilations[i] : pads[i] + pads[rank() + i];
      output[2 + i] = core::ceil_div(std::max<Index>(padded[2 + i] - (kernel[i] - 1) * dilations[i], 0), strides[i]);
    }
    in.check_room(padded);
    in.check_room(output);
  }
  // `on`, for pooling.
  Sliding pooling(const Args& in) const {
    Sliding full = on(in[0]);
    full.check_room(in, in[0].size(1));
    return full;
  }

  int rank() const { return kernel.size(); }
  bool is_same() const { return auto_pad.starts_with("SAME"); }
  Padding padding() const {
    if (is_same()) return auto_pad == "SAME_UPPER" ? same : same_lower;
    return sides(pads.sub(0, rank()), pads.sub(rank(), 2 * rank()));
  }

  Shape kernel, strides, dilations, pads;
  std::string auto_pad;
};

Kernel conv(Settings& settings) {
  return [windows = Sliding(settings), groups = settings.within("group", 1, 1)](const Args& in) {
    const Sliding w = windows.on(in[0], in[1]);
    w.check_room(in, in[1].size(0));
    const Convolver convolve(text("conv", w.rank(), 'd'), w.rank(), w.kernel,
                             {.stride = w.strides, .padding = w.padding(), .dilation = w.dilations, .groups = groups});
    return convolve(in[0], in[1], in[2]);
  };
}

// ONNX may crop the two ends of an axis unequally, or lengthen them. What they have in common is the op's own padding.
Kernel conv_transpose(Settings& settings) {
  const Sliding windows(settings);
  const Shape extra = settings.sizes("output_padding", 0);
  const Shape wanted = settings.sizes("output_shape", 1);
  return [=, groups = settings.within("group", 1, 1)](const Args& in) {
    const Tensor x = in[0];
    const Sliding w = windows.on(x, in[1]);
    const int rank = w.rank();
    const Index channels = Shape{in[1].size(1), groups}.numel();
    check((extra.empty() || extra.size() == rank) && (wanted.empty() || wanted.size() == rank),
          "output_padding and output_shape need a value for each spatial axis of input ", x.shape());
    Shape common, whole_output{x.size(0), channels};
    std::vector<Index> margins;
    for (int i = 0; i < rank; ++i) {
      const Index added = extra.empty() ? 0 : extra[i];
      Index before = w.pads[i];
      Index after = w.pads[rank + i];
      const Index spread = Shape{x.size(2 + i), w.strides[i]}.numel();
      const Index whole = spread - w.strides[i] + Shape{w.kernel[i], w.dilations[i]}.numel() - w.dilations[i] + 1;
      whole_output.push_back(std::max(whole + added, wanted.empty() ? 0 : wanted[i]));
      if (!wanted.empty() || w.is_same()) {
        const Index total = whole + added - (wanted.empty() ? spread : wanted[i]);
        before = total < 0 ? 0 : w.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
        after = total - before;
      }
      common.push_back(std::max<Index>(std::min(before, after - added), 0));
      margins.insert(margins.begin(), {common[i] - before, common[i] - after + added});
    }
    in.check_room(whole_output);
    const TransposedConvolver convolve(
        text("conv_transpose", rank, 'd'), rank, w.kernel,
        {.stride = w.strides, .padding = common, .output_padding = 0, .groups = groups, .dilation = w.dilations});
    if (std::count(margins.begin(), margins.end(), 0) == 2 * Index{rank}) return convolve(x, in[1], in[2]);
    const Tensor y = pad(convolve(x, in[1], {}), margins);
    return in[2].defined() ? y + in[2].reshape(Shape::filled(rank, 1).with(0, y.size(1))) : y;
  };
}

// ONNX counts positions through the whole tensor, and tarn through each plane.
Tensor plane_starts(const Shape& shape) {
  const Index pixels = shape.sub(2, shape.size()).numel();
  return (arange(shape[0] * shape[1]) * pixels)
      .reshape(Shape::filled(shape.size() - 2, 1).with(0, shape[1]).with(0, shape[0]));
}

Sliding pooling_windows(Settings& settings) {
  settings.refuse_unless(!settings.ints("kernel_shape").empty(), "no kernel_shape");
  return Sliding(settings);
}

Kernel max_pool(Settings& settings) {
  const bool wants_indices = settings.node.outputs.size() > 1;
  settings.within("storage_order", 0, 0, wants_indices ? 0 : 1);
  return [=, windows = pooling_windows(settings), ceil = settings.flag("ceil_mode")](const Args& in) -> Outputs {
    const Sliding w = windows.pooling(in);
    const Pooler pool = Pooler::max(
        text("max_pool", w.rank(), 'd'), w.rank(), w.kernel,
        {.stride = w.strides, .padding = w.padding(), .dilation = w.dilations, .ceil_mode = ceil && !w.is_same()});
    if (!wants_indices) return pool(in[0]);
    const auto [values, indices] = pool.with_indices(in[0]);
    return std::vector{values, indices + plane_starts(in[0].shape())};
  };
}

Kernel average_pool(Settings& settings) {
  const bool counts_padding = settings.flag("count_include_pad");
  return [=, windows = pooling_windows(settings), ceil = settings.flag("ceil_mode")](const Args& in) {
    const Sliding w = windows.pooling(in);
    return Pooler::avg(text("avg_pool", w.rank(), 'd'), w.rank(), w.kernel,
                       {.stride = w.strides,
                        .padding = w.padding(),
                        .ceil_mode = ceil && !w.is_same(),
                        .count_include_pad = counts_padding,
                        .divisor_override = {},
                        .dilation = w.dilations})(in[0]);
  };
}

Kernel lp_pool(Settings& settings) {
  const auto p = static_cast<double>(settings.within("p", 2, 1));
  return [=, windows = pooling_windows(settings), ceil = settings.flag("ceil_mode")](const Args& in) {
    const Sliding w = windows.pooling(in);
    const LPPoolOptions options{.stride = w.strides,
                                .ceil_mode = ceil && !w.is_same(),
                                .padding = w.padding(),
                                .dilation = w.dilations,
                                .absolute = true,
                                .rescale_partial = false};
    return Pooler::lp(text("lp_pool", w.rank(), 'd'), w.rank(), p, w.kernel, options)(in[0]);
  };
}

template <Pooler (*Adaptive)(std::string, int, const Size&)>
Kernel global_pool(Settings&) {
  return [](const Args& in) {
    check(in[0].dim() >= 3 && in[0].dim() <= 5, "the input must have 1 to 3 spatial axes, got shape ", in[0].shape());
    return Adaptive("global_pool", in[0].dim() - 2, 1)(in[0]);
  };
}

Kernel global_lp_pool(Settings& settings) {
  return [p = static_cast<double>(settings.within("p", 2, 1))](const Args& in) {
    return vector_norm(in[0], p, axes_from(in[0], axis_of(in[0], 2)), true);
  };
}

// The indices count in the shape that the windows give. A larger output_shape only adds zeros.
Kernel max_unpool(Settings& settings) {
  return [windows = pooling_windows(settings)](const Args& in) {
    const Sliding w = windows.on(in[0]);
    const Unpooler unpool("max_unpool", w.rank(), w.kernel,
                          {.stride = w.strides, .padding = w.padding(), .output_size = {}, .dilation = w.dilations});
    in.check_room(unpool.output_shape(in[0].shape()));
    Tensor y = unpool(in[0], in[1] - plane_starts(unpool.output_shape(in[0].shape())));
    if (!in[2].defined()) return y;
    const Shape wanted = in.ints(2);
    in.check_room(wanted);
    check(wanted.size() == y.dim() && wanted.numel() >= y.numel(), "the output_shape ", wanted, " must hold ",
          y.shape());
    std::vector<Index> margins;
    for (int axis = y.dim() - 1; axis >= 2; --axis) margins.insert(margins.end(), {0, wanted[axis] - y.size(axis)});
    return pad(y, margins);
  };
}

Kernel fold_columns(Settings& settings) {
  return [windows = Sliding(settings)](const Args& in) {
    const Shape image = in.ints(1);
    Sliding w = windows;
    w.kernel = in.ints(2);
    check(image.size() == 2 && w.kernel.size() == 2 && w.kernel.numel() > 0,
          "the image and its blocks must have two axes, got ", image, " and ", w.kernel);
    w = w.on(in[0].unsqueeze(0));
    in.check_room({in[0].size(0), in[0].size(1) / w.kernel.numel(), image.numel()});
    return fold(in[0], image, w.kernel, {.dilation = w.dilations, .padding = w.padding(), .stride = w.strides});
  };
}

}  // namespace

Operators layer_operators() {
  return {
      {"Gemm", {"xw|w", gemm}},
      {"MatMul", {"xw", matrix_product}},
      {"Conv", {"xw|w", conv}},
      {"ConvTranspose", {"xw|w", conv_transpose}},
      {"MaxPool", {"x", max_pool, 2}},
      {"AveragePool", {"x", average_pool}},
      {"LpPool", {"x", lp_pool}},
      {"GlobalMaxPool", {"x", global_pool<Pooler::adaptive_max>}},
      {"GlobalAveragePool", {"x", global_pool<Pooler::adaptive_avg>}},
      {"GlobalLpPool", {"x", global_lp_pool}},
      {"MaxUnpool", {"xs|s", max_unpool}},
      {"Col2Im", {"xss", fold_columns}},
  };
}

}  // namespace tarn::onnx
