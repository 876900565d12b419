#include <tarn/autograd/conv.hpp>
#include <tarn/core/conv.hpp>

#include "elementwise.hpp"

namespace tarn {
namespace {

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
  const OpTimer timer(rule_.op());
  const core::Convolution conv{geometry(x, weight, bias), groups_};
  if (!conv.geometry.batched) return (*this)(x.unsqueeze(0), weight, bias, relu).squeeze(0);

  const Tensor pixels(x.array().in_layout(Layout::channels_last));
  const Tensor y(core::convolve(pixels.array(), weight.array(), conv, {.shift = packed(bias), .relu = relu}));
  const Tensor cut = relu ? y : Tensor();
  const auto backward = [=, wants_x = needs_grad(x), wants_bias = needs_grad(bias)](const Tensor& output_grad) {
    const Tensor grad = (relu ? relu_grad(output_grad, cut) : output_grad).channels_last();
    Shape others = {0};
    for (int axis = 2; axis < grad.dim(); ++axis) others.push_back(axis);
    return Grads{wants_x ? Tensor(core::convolve_input_grad(grad.array(), weight.array(), conv)) : Tensor(),
                 weight.requires_grad()
                     ? Tensor(core::convolve_weight_grad(grad.array(), pixels.array(), weight.shape(), conv))
                     : Tensor(),
                 wants_bias ? grad.sum(others) : Tensor()};
  };
  // The input is watched too, so that a change to it is an error whatever its layout.
  return record(rule_.op(), {x, weight, bias}, y, {x, weight, cut}, backward);
}

Tensor Convolver::normalized(const Tensor& x, const Tensor& weight, const Tensor& bias,
                             const core::Normalizer& norm) const {
  const OpTimer timer(rule_.op());
  const core::Convolution conv{geometry(x, weight, bias), groups_};
  check(conv.geometry.batched && norm.fits(weight.size(0), x.dtype()), rule_.op(),
        ": batch norm does not fit the output ", conv.geometry.result_shape());
  const NoGrad no_grad;  // It goes through `record` only for DetectAnomaly's sake.
  const Tensor y(core::convolve(x.array(), weight.array(), conv, norm.as_epilogue(packed(bias))));
  return record(rule_.op(), {x, weight, bias}, y, {}, [](const Tensor&) { return Grads(3); });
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
