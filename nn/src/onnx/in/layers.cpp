// Products, convolutions, pooling and resampling.
#include <tarn/autograd/conv.hpp>
#include <tarn/autograd/distances.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/pooling.hpp>
#include <tarn/autograd/resample.hpp>

#include <cmath>

#include "../resizing.hpp"
#include "operators.hpp"

namespace tarn::onnx {
namespace {

Kernel gemm(Settings& settings) {
  settings.accept({"broadcast"});
  const double alpha = settings.real("alpha", 1);
  const double beta = settings.real("beta", 1);
  return [=, turn_a = settings.flag("transA"), turn_b = settings.flag("transB")](const Args& in) {
    const Tensor x = turn_a && in[0].dim() > 1 ? in[0].transpose(-1, -2) : in[0];
    const Tensor weight = turn_b ? in[1] : in[1].transpose(0, 1);
    const Tensor bias = beta != 0 ? in[2] : Tensor();
    if (alpha == 1 && (!bias.defined() || (beta == 1 && bias.shape() == Shape{weight.size(0)})))
      return linear(x, weight, bias);
    return bias.defined() ? alpha * linear(x, weight) + beta * bias : alpha * linear(x, weight);
  };
}

Kernel matrix_product(Settings&) {
  return [](const Args& in) { return in[1].dim() == 2 ? linear(in[0], in[1].transpose(0, 1)) : matmul(in[0], in[1]); };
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
    const Convolver convolve(text("conv", w.rank(), 'd'), w.rank(), w.kernel,
                             {w.strides, w.padding(), w.dilations, groups});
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
    check((extra.empty() || extra.size() == rank) && (wanted.empty() || wanted.size() == rank),
          "output_padding and output_shape need a value for each spatial axis of input ", x.shape());
    Shape common;
    std::vector<Index> margins;
    for (int i = 0; i < rank; ++i) {
      const Index added = extra.empty() ? 0 : extra[i];
      Index before = w.pads[i];
      Index after = w.pads[rank + i];
      if (!wanted.empty() || w.is_same()) {
        const Index spread = Shape{x.size(2 + i), w.strides[i]}.numel();
        const Index whole = spread - w.strides[i] + Shape{w.kernel[i], w.dilations[i]}.numel() - w.dilations[i] + 1;
        const Index total = whole + added - (wanted.empty() ? spread : wanted[i]);
        before = total < 0 ? 0 : w.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
        after = total - before;
      }
      common.push_back(std::max<Index>(std::min(before, after - added), 0));
      margins.insert(margins.begin(), {common[i] - before, common[i] - after + added});
    }
    const TransposedConvolver convolve(text("conv_transpose", rank, 'd'), rank, w.kernel,
                                       {w.strides, common, 0, groups, w.dilations});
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
    const Sliding w = windows.on(in[0]);
    const Pooler pool = Pooler::max(text("max_pool", w.rank(), 'd'), w.rank(), w.kernel,
                                    {w.strides, w.padding(), w.dilations, ceil && !w.is_same()});
    if (!wants_indices) return pool(in[0]);
    const auto [values, indices] = pool.with_indices(in[0]);
    return std::vector{values, indices + plane_starts(in[0].shape())};
  };
}

Kernel average_pool(Settings& settings) {
  const bool counts_padding = settings.flag("count_include_pad");
  return [=, windows = pooling_windows(settings), ceil = settings.flag("ceil_mode")](const Args& in) {
    const Sliding w = windows.on(in[0]);
    return Pooler::avg(text("avg_pool", w.rank(), 'd'), w.rank(), w.kernel,
                       {w.strides, w.padding(), ceil && !w.is_same(), counts_padding, {}, w.dilations})(in[0]);
  };
}

Kernel lp_pool(Settings& settings) {
  const auto p = static_cast<double>(settings.within("p", 2, 1));
  return [=, windows = pooling_windows(settings), ceil = settings.flag("ceil_mode")](const Args& in) {
    const Sliding w = windows.on(in[0]);
    const LPPoolOptions options{w.strides, ceil && !w.is_same(), w.padding(), w.dilations, true, false};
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
    const Unpooler unpool("max_unpool", w.rank(), w.kernel, {w.strides, w.padding(), {}, w.dilations});
    Tensor y = unpool(in[0], in[1] - plane_starts(unpool.output_shape(in[0].shape())));
    if (!in[2].defined()) return y;
    const Shape wanted = in.ints(2);
    check(wanted.size() == y.dim() && wanted.numel() >= y.numel(), "the output_shape ", wanted, " must hold ",
          y.shape());
    std::vector<Index> margins;
    for (int axis = y.dim() - 1; axis >= 2; --axis) margins.insert(margins.end(), {0, wanted[axis] - y.size(axis)});
    return pad(y, margins);
  };
}

Kernel sample_grid(Settings& settings) {
  const std::string outside = settings.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSampleOptions options{settings.choice("mode", {"linear", "bilinear", "nearest"}) == "nearest"
                                      ? Interpolation::nearest
                                      : Interpolation::linear,
                                  outside == "zeros"    ? PadMode::zeros
                                  : outside == "border" ? PadMode::border
                                                        : PadMode::reflection,
                                  settings.flag("align_corners")};
  return [=](const Args& in) { return grid_sample(in[0], in[1], options); };
}

// Upsample, and Resize in opset 10, have only scales, and one way to place pixels.
class Resize {
 public:
  explicit Resize(Settings& s) : is_early_(s.opset < 11 || s.node.op == "Upsample") {
    how_.mode = s.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
    if (how_.mode == "bilinear") how_.mode = "linear";
    if (is_early_) {
      how_.coordinates = "asymmetric";
      how_.rounding = "floor";
      scales_ = s.get("scales", Floats{1, 1, s.real("height_scale", 1), s.real("width_scale", 1)});
      return;
    }
    how_.coordinates = s.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    how_.rounding = s.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    how_.cubic_a = s.real("cubic_coeff_a", -0.75);
    how_.extrapolation = s.real("extrapolation_value", 0);
    how_.antialias = s.flag("antialias");
    how_.exclude_outside = s.flag("exclude_outside");
    how_.aligns_real_corners = s.model.producer == "pytorch";
    axes_ = s.ints("axes");
    policy_ = s.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  }

  Tensor operator()(const Args& in) const {
    const Tensor x = in[0];
    if (how_.mode != "nearest") core::check_floating("resize", x.dtype());
    const Shape axes = axes_.empty() ? axes_from(x, 0) : Shape(axes_);
    std::vector<Resizing::Line> lines = lines_for(in, axes);
    const bool crops = how_.coordinates == "tf_crop_and_resize";
    const Floats region = crops ? in.floats(1) : Floats();
    check(!crops || region.size() == 2 * lines.size(), "roi needs two numbers for each axis, got ", region.size());
    core::Resampling passes(x.array());
    for (std::size_t i = lines.size(); i-- > 0;) {
      Resizing::Line& line = lines[i];
      const int axis = axis_of(x, axes.begin()[i]);
      check(passes.to.shape[axis] == line.inputs, "the axes ", axes, " name one twice");
      if (crops) std::tie(line.start, line.end) = std::tie(region[i], region[lines.size() + i]);
      if (line.scale != 1 || line.start != 0 || line.end != 1) passes.add(axis, how_.taps(line));
    }
    return resample("resize", x, std::move(passes));
  }

 private:
  std::vector<Resizing::Line> lines_for(const Args& in, const Shape& axes) const {
    Floats scales = in.floats(is_early_ ? 1 : 2, scales_);
    Floats sizes = in.floats(3);
    check(
        std::ssize(scales) + std::ssize(sizes) == axes.size() && (scales.empty() || sizes.empty()) && in[0].numel() > 0,
        "needs an input with elements, and a scale or a size for each of the axes ", axes, "; got shape ",
        in[0].shape(), ", ", scales.size(), " scales and ", sizes.size(), " sizes");
    const auto length = [&](std::size_t i) { return static_cast<double>(in[0].size(axes.begin()[i])); };
    if (!sizes.empty() && axes[0] == 0 && sizes[0] == static_cast<double>(in.fixed_batch))
      sizes[0] = static_cast<double>(in.batch);
    for (std::size_t i = 0; i < sizes.size(); ++i) scales.push_back(sizes[i] / length(i));
    const bool keeps_ratio = !sizes.empty() && policy_ != "stretch";
    if (keeps_ratio)
      scales.assign(scales.size(), policy_ == "not_larger" ? *std::min_element(scales.begin(), scales.end())
                                                           : *std::max_element(scales.begin(), scales.end()));
    std::vector<Resizing::Line> lines;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const double scaled = static_cast<float>(length(i) * scales[i]);
      const double size = keeps_ratio ? std::floor(scaled + 0.5) : sizes.empty() ? std::floor(scaled) : sizes[i];
      check(size >= 1 && size <= Settings::largest_size, "axis ", axes.begin()[i], " cannot become ", size, " long");
      lines.push_back({static_cast<Index>(length(i)), static_cast<Index>(size), scales[i]});
    }
    return lines;
  }

  bool is_early_;
  Resizing how_;
  Floats scales_;
  Ints axes_;
  std::string policy_ = "stretch";
};

Kernel resize(Settings& settings) { return Resize(settings); }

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
      {"GridSample", {"xx", sample_grid}},
      {"Resize", {"x|sss", resize}},
      {"Upsample", {"x|s", resize}},
  };
}

}  // namespace tarn::onnx
