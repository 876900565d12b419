#include <tarn/autograd/conv.hpp>
#include <tarn/autograd/ops/convolution.hpp>

namespace tarn {

using namespace ops;

namespace {

template <class Checked, class Options>
Tensor conv(const char* op, int rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
            const Options& options) {
  check(weight.dim() == rank + 2, op, ": the weight must have two axes of channels and ", rank, " of the kernel, got ",
        weight.shape());
  return Checked(op, rank, weight.shape().sub(2, rank + 2), options)(x, weight, bias);
}

// The kernels pad with zeros. Any other padding is added to x, and taken out of the geometry.
Tensor with_padding(const Tensor& x, core::Geometry& geometry, PadMode mode, const std::string& op) {
  if (mode == PadMode::zeros) return x;
  std::vector<Index> amounts;
  for (int i = 1; i <= x.dim() - 2; ++i) {
    core::Axis& axis = geometry.axes.end()[-i];
    amounts.insert(amounts.end(), {axis.before, axis.after});
    axis.input += axis.before + axis.after;
    axis.before = axis.after = 0;
    geometry.input[-i] = axis.input;
  }
  try {
    return pad(x.channels_last(), amounts, {mode});
  } catch (const Error& error) {
    fail(op, ": ", error.what());
  }
}

}  // namespace

Tensor ops::convolve(const core::Convolution& conv, const Tensor& x, const Tensor& weight) {
  return apply(Convolve{"conv", conv}, {x, weight, {}});
}
Tensor ops::input_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& weight) {
  return apply(ConvInputGrad{"conv_input_grad", conv}, {grad, weight});
}
Tensor ops::weight_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& x, const Shape& weight) {
  return apply(ConvWeightGrad{conv, weight}, {grad, x});
}

Convolver::Convolver(std::string op, int rank, const Size& kernel, const ConvOptions& options)
    : rule_(core::WindowRule::convolution(std::move(op), rank, kernel, options.stride, options.padding,
                                          options.dilation)),
      groups_(options.groups),
      padding_mode_(options.padding_mode) {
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
  core::Convolution conv{geometry(x, weight, bias), groups_};
  if (!conv.geometry.batched) return (*this)(x.unsqueeze(0), weight, bias, relu).squeeze(0);
  const Tensor padded = with_padding(x, conv.geometry, padding_mode_, rule_.op());
  return apply(Convolve{rule_.op(), conv, relu}, {padded, weight, bias});
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv<Convolver>("conv1d", 1, x, weight, bias, options);
}
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv<Convolver>("conv2d", 2, x, weight, bias, options);
}
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv<Convolver>("conv3d", 3, x, weight, bias, options);
}

TransposedConvolver::TransposedConvolver(std::string op, int rank, const Size& kernel, const ConvTransposeOptions& o)
    : convolver_(std::move(op), rank, kernel,
                 {.stride = o.stride, .padding = o.padding, .dilation = o.dilation, .groups = o.groups}),
      output_padding_(convolver_.rule().per_axis("output_padding", o.output_padding, 0)) {
  const core::WindowRule& rule = convolver_.rule();
  const Shape strides = rule.per_axis("stride", o.stride, 1);
  const Shape dilations = rule.per_axis("dilation", o.dilation, 1);
  for (int i = 0; i < rank; ++i) {
    check(output_padding_[i] < std::max(strides[i], dilations[i]), rule.op(), ": output_padding ", o.output_padding,
          " must be less than the stride ", o.stride, " or the dilation ", o.dilation);
  }
}

Tensor TransposedConvolver::operator()(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  const core::WindowRule& rule = convolver_.rule();
  const std::string& op = rule.op();
  const Index groups = convolver_.groups();
  if (x.dim() == rule.rank() + 1) return (*this)(x.unsqueeze(0), weight, bias).squeeze(0);
  Shape shape = rule.unpooled_shape(x.shape(), {}, output_padding_);
  core::check_floating(op, x.dtype());
  check_same_dtype(op, x, "weight", weight);
  check(weight.dim() == x.dim() && weight.numel() > 0 && weight.size(0) == x.size(1) && x.size(1) % groups == 0, op,
        ": the weight ", weight.shape(), " must be (in, out / groups, kernel...), where `in` is the channels of input ",
        x.shape(), " and a multiple of groups=", groups);
  shape[1] = weight.size(1) * groups;
  check_vector(op, x, "bias", bias, shape[1]);
  const core::Convolution conv{rule.between(shape, x.shape()), groups};
  for (int i = -rule.rank(); i < 0; ++i)
    check(weight.size(i) == conv.geometry.axes.end()[i].kernel, op, ": the weight ", weight.shape(),
          " does not have the kernel's size");
  Tensor y = apply(ConvInputGrad{op, conv}, {x.channels_last(), weight});
  return bias.defined() ? y + by_channel(bias, y) : y;
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return conv<TransposedConvolver>("conv_transpose1d", 1, x, weight, bias, options);
}
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return conv<TransposedConvolver>("conv_transpose2d", 2, x, weight, bias, options);
}
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return conv<TransposedConvolver>("conv_transpose3d", 3, x, weight, bias, options);
}

}  // namespace tarn
