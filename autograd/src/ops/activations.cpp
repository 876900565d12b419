#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/core/lines.hpp>

namespace tarn {

using namespace ops;

namespace {

using core::Unary;

Tensor softmax_along(const char* op, const Tensor& x, Index axis, bool log) {
  core::check_floating(op, x.dtype());
  if (x.dim() == 0) return softmax_along(op, x.flatten(), axis, log).squeeze();
  return apply(Softmax{op, core::wrap_axis(op, axis, x.shape()), log}, {x});
}

Tensor activation(Unary op, const Tensor& x, double a, double b = 0) {
  core::check_floating(core::name_of(op), x.dtype());
  return unary_op(op, x, a, b);
}

}  // namespace

Tensor leaky_relu(const Tensor& x, double negative_slope) { return activation(Unary::leaky_relu, x, negative_slope); }

Tensor prelu(const Tensor& x, const Tensor& weight) {
  core::check_floating("prelu", x.dtype());
  check_same_dtype("prelu", x, "weight", weight);
  check(weight.dim() <= 1 && (weight.numel() == 1 || (x.dim() >= 2 && weight.numel() == x.size(1))),
        "prelu: needs one weight, or one for each channel of input ", x.shape(), ", got shape ", weight.shape());
  return binary_op(core::Binary::prelu, x, weight.numel() == 1 ? weight.reshape({}) : by_channel(weight, x));
}

Tensor elu(const Tensor& x, double alpha) { return activation(Unary::elu, x, alpha); }

Tensor hardtanh(const Tensor& x, double min_val, double max_val) {
  check(min_val <= max_val, "hardtanh: needs min_val <= max_val, got ", min_val, " and ", max_val);
  return activation(Unary::hardtanh, x, min_val, max_val);
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  check(beta != 0, "softplus: beta must not be 0");
  return activation(Unary::softplus, x, beta, threshold);
}

Tensor gelu(const Tensor& x, Approximate approximate) {
  return unary_op(approximate == Approximate::none ? Unary::gelu : Unary::gelu_tanh, x);
}

Tensor softmax(const Tensor& x, Index axis) { return softmax_along("softmax", x, axis, false); }

Tensor log_softmax(const Tensor& x, Index axis) { return softmax_along("log_softmax", x, axis, true); }

}  // namespace tarn
