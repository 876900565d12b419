#include <tarn/autograd/conv.hpp>
#include <tarn/core/conv.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

// A convolution and its two gradients are each linear in both of their inputs, and each one's gradients are the other
// two. The input's gradient is also known as transposed convolution.
Tensor convolve(const core::Convolution& conv, const Tensor& x, const Tensor& weight);
Tensor input_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& weight);
Tensor weight_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& x, const Shape& weight);

// Its inputs are x, the weight and perhaps a bias.
struct Convolve {
  std::string name;
  core::Convolution conv;
  bool relu = false;

  Value value(const Inputs& in) const {
    const Array pixels = in[0].in_layout(Layout::channels_last);  // The weight's gradient needs them too.
    return {core::convolve(pixels, in[1], conv, {.shift = packed(in.optional(2)), .relu = relu}), pixels};
  }
  Reads reads(const Inputs&) const { return {{true, true}, relu}; }
  Grads gradient(const Backprop& b) const {
    const Tensor grad = (relu ? unary_grad(core::Unary::relu, b.grad, b.output()) : b.grad).channels_last();
    const Tensor x = grad_enabled() ? b.input(0) : Tensor(b.extra());
    return {b.for_input(0, [&] { return input_grad(conv, grad, b.input(1)); }),
            b.for_input(1, [&] { return weight_grad(conv, grad, x, b.shape(1)); }),
            b.for_input(2, [&] { return grad.sum(all_but_channels(grad.dim())); })};
  }
};

// Its inputs are the output's gradient and the weight.
struct ConvInputGrad {
  static constexpr const char* name = "conv_input_grad";
  core::Convolution conv;

  Value value(const Inputs& in) const { return core::convolve_input_grad(in[0], in[1], conv); }
  static Reads reads(const Inputs&) { return {{true, true}}; }
  Grads gradient(const Backprop& b) const {
    return {b.for_input(0, [&] { return convolve(conv, b.grad, b.input(1)); }),
            b.for_input(1, [&] { return weight_grad(conv, b.input(0), b.grad, b.shape(1)); })};
  }
};

// Its inputs are the output's gradient and x.
struct ConvWeightGrad {
  static constexpr const char* name = "conv_weight_grad";
  core::Convolution conv;
  Shape weight;

  Value value(const Inputs& in) const { return core::convolve_weight_grad(in[0], in[1], weight, conv); }
  static Reads reads(const Inputs&) { return {{true, true}}; }
  Grads gradient(const Backprop& b) const {
    return {b.for_input(0, [&] { return convolve(conv, b.input(1), b.grad); }),
            b.for_input(1, [&] { return input_grad(conv, b.input(0), b.grad); })};
  }
};

// With batch norm's fixed scale and shift as its last step. It is only for NoGrad.
struct ConvolveNormalized {
  std::string_view name;
  core::Convolution conv;
  const core::Normalizer* norm;
  Value value(const Inputs& in) const {
    return core::convolve(in[0], in[1], conv, norm->as_epilogue(packed(in.optional(2))));
  }
};

Tensor convolve(const core::Convolution& conv, const Tensor& x, const Tensor& weight) {
  return apply(Convolve{"conv", conv}, {x, weight, {}});
}
Tensor input_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& weight) {
  return apply(ConvInputGrad{conv}, {grad, weight});
}
Tensor weight_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& x, const Shape& weight) {
  return apply(ConvWeightGrad{conv, weight}, {grad, x});
}

Tensor conv(const char* op, int rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
            const ConvOptions& options) {
  check(weight.dim() == rank + 2, op, ": the weight must have ", rank + 2, " axes (out, in, kernel...), got ",
        weight.shape());
  return Convolver(op, rank, weight.shape().sub(2, rank + 2), options)(x, weight, bias);
}

}  // namespace

Convolver::Convolver(std::string op, int rank, const Size& kernel, const ConvOptions& options)
    : rule_(core::WindowRule::convolution(std::move(op), rank, kernel, options.stride, options.padding,
                                          options.dilation)),
      groups_(options.groups) {
  check(groups_ > 0, rule_.op(), ": groups must be positive, got ", groups_);
}

core::Geometry Convolver::geometry(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  const std::string& op = rule_.op();
  core::Geometry result = rule_.on(x.shape());
  core::check_floating(op, x.dtype());
  check_same_dtype(op, x, "weight", weight);
  bool fits = weight.dim() == result.input.size() && weight.numel() > 0 && weight.size(0) % groups_ == 0;
  for (int i = -rule_.rank(); i < 0; ++i) fits = fits && weight.size(i) == result.axes.end()[i].kernel;
  check(fits, op, ": the weight ", weight.shape(),
        " must not be empty, and must have the kernel's size and out channels that ", groups_, " groups divide");
  check(result.input[1] == weight.size(1) * groups_, op, ": the weight ", weight.shape(), " with groups=", groups_,
        " needs ", weight.size(1) * groups_, " channels, but input ", x.shape(), " has ", result.input[1]);
  check_vector(op, x, "bias", bias, weight.size(0));
  result.output[1] = weight.size(0);
  return result;
}

Tensor Convolver::operator()(const Tensor& x, const Tensor& weight, const Tensor& bias, bool relu) const {
  const core::Convolution conv{geometry(x, weight, bias), groups_};
  if (!conv.geometry.batched) return (*this)(x.unsqueeze(0), weight, bias, relu).squeeze(0);
  return apply(Convolve{rule_.op(), conv, relu}, {x, weight, bias});
}

Tensor Convolver::normalized(const Tensor& x, const Tensor& weight, const Tensor& bias,
                             const core::Normalizer& norm) const {
  const core::Convolution conv{geometry(x, weight, bias), groups_};
  check(conv.geometry.batched && norm.fits(weight.size(0), x.dtype()), rule_.op(),
        ": batch norm does not fit the output ", conv.geometry.result_shape());
  const NoGrad no_grad;
  return apply(ConvolveNormalized{rule_.op(), conv, &norm}, {x, weight, bias});
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv("conv1d", 1, x, weight, bias, options);
}
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv("conv2d", 2, x, weight, bias, options);
}
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv("conv3d", 3, x, weight, bias, options);
}

}  // namespace tarn
