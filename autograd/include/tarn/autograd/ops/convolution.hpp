// A convolution and its two gradients are each linear in both of their inputs, and each one's gradients are the other
// two. The input's gradient is also known as transposed convolution.
#pragma once

#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/conv.hpp>

namespace tarn::ops {

/// The three as functions, for one another's gradients.
Tensor convolve(const core::Convolution& conv, const Tensor& x, const Tensor& weight);
Tensor input_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& weight);
Tensor weight_grad(const core::Convolution& conv, const Tensor& grad, const Tensor& x, const Shape& weight);

/// Its inputs are x, the weight and perhaps a bias.
struct Convolve {
  std::string name;
  core::Convolution conv;
  bool relu = false;

  Value value(const Inputs& in) const {
    const Array pixels = in[0].in_layout(Layout::channels_last);
    Value y = core::convolve(pixels, in[1], conv, {.shift = packed(in.optional(2)), .relu = relu});
    y.extra = pixels;  // The weight's gradient needs them in this layout too.
    return y;
  }
  Inferred infer(const Outlines& in) const {
    return Array::outline(conv.geometry.output, in[0].dtype(), Layout::channels_last);
  }
  bool operator==(const Convolve&) const = default;
  Reads reads(const Outlines&) const { return {.inputs = {true, true}, .output = relu}; }
  Grads gradient(const Backprop& b) const {
    const Tensor grad = grad_of_sums(b);
    return beside(b.for_input(0, [&] { return input_grad(conv, grad, b.input(1)); }), grad, b);
  }
  Grads add_gradient(const Backprop& b, const Array& total) const {
    if (!total.has_layout(Layout::channels_last)) return gradient(b);
    const Tensor grad = grad_of_sums(b);
    core::convolve_input_grad(grad.array(), b.input(1).array(), conv, total);
    return beside({}, grad, b);
  }

  /// The gradient before the ReLU.
  Tensor grad_of_sums(const Backprop& b) const {
    return (relu ? unary_grad(core::Unary::relu, b.grad, b.output()) : b.grad).channels_last();
  }
  /// The gradient of x, and those of the weight and the bias.
  Grads beside(const Tensor& of_x, const Tensor& grad, const Backprop& b) const {
    // The pixels have no history, which second derivatives need.
    const Tensor x = b.creates_graph() ? b.input(0) : Tensor(b.extra());
    return {of_x, b.for_input(1, [&] { return weight_grad(conv, grad, x, b.shape(1)); }),
            b.for_input(2, [&] { return grad.sum(all_but_channels(grad.dim())); })};
  }
};

/// Its inputs are the output's gradient and the weight.
struct ConvInputGrad {
  std::string name;
  core::Convolution conv;

  Value value(const Inputs& in) const {
    return core::convolve_input_grad(in[0], in[1], {conv.geometry.for_batch(in[0].shape()[0]), conv.groups});
  }
  Inferred infer(const Outlines& in) const {
    return Array::outline(conv.geometry.input, in[0].dtype(), Layout::channels_last);
  }
  static Samples samples(int) { return Samples::first_input; }
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  Grads gradient(const Backprop& b) const {
    const Tensor grad = b.grad.channels_last();
    return {b.for_input(0, [&] { return convolve(conv, grad, b.input(1)); }),
            b.for_input(1, [&] { return weight_grad(conv, b.input(0), grad, b.shape(1)); })};
  }
};

/// Its inputs are the output's gradient and x.
struct ConvWeightGrad {
  static constexpr const char* name = "conv_weight_grad";
  core::Convolution conv;
  Shape weight;

  Value value(const Inputs& in) const { return core::convolve_weight_grad(in[0], in[1], weight, conv); }
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  Grads gradient(const Backprop& b) const {
    return {b.for_input(0, [&] { return convolve(conv, b.input(1), b.grad); }),
            b.for_input(1, [&] { return input_grad(conv, b.input(0), b.grad); })};
  }
};

}  // namespace tarn::ops
