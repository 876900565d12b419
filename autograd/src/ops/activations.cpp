#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>

#include <numbers>

#include "elementwise.hpp"

namespace tarn {
namespace {

// x less its maximum along the axis, with no history. Softmax is the same for it, and its exp cannot overflow.
Tensor shifted(std::string_view op, const Tensor& x, Index axis) {
  core::check_floating(op, x.dtype());
  core::wrap_axis(op, axis, at_least_1d(x.shape()));
  return x.numel() == 0 ? x.detach().clone() : x.detach() - x.detach().amax(axis, true);
}

}  // namespace

Tensor relu(const Tensor& x) { return unary_op(core::Unary::relu, x, From::output, relu_grad); }

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  const OpTimer timer("leaky_relu");
  core::check_floating("leaky_relu", x.dtype());
  return where(x > 0, x, x * negative_slope);
}

Tensor tanh(const Tensor& x) {
  return unary_op(core::Unary::tanh, x, From::output,
                  [](const Tensor& grad, const Tensor& y) { return grad * (1 - y * y); });
}

Tensor sigmoid(const Tensor& x) {
  return unary_op(core::Unary::sigmoid, x, From::output,
                  [](const Tensor& grad, const Tensor& y) { return grad * y * (1 - y); });
}

Tensor logsigmoid(const Tensor& x) {
  const OpTimer timer("logsigmoid");
  core::check_floating("logsigmoid", x.dtype());
  const Tensor y = minimum(x.detach(), 0) - Tensor(core::unary(core::Unary::log1p, exp(-abs(x.detach())).array()));
  return record("logsigmoid", {x}, y, {x}, [x](const Tensor& grad) { return Grads{grad * sigmoid(-x)}; });
}

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor gelu(const Tensor& x, Approximate approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Tensor step =
      approximate == Approximate::none ? erf(x / sqrt2) : tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
  return x * (0.5 + 0.5 * step);
}

Tensor softmax(const Tensor& x, Index axis) {
  const OpTimer timer("softmax");
  const Tensor y = exp(shifted("softmax", x, axis));
  y /= y.sum(axis, true);
  return record("softmax", {x}, y, {y},
                [=](const Tensor& grad) { return Grads{y * (grad - (grad * y).sum(axis, true))}; });
}

Tensor log_softmax(const Tensor& x, Index axis) {
  const OpTimer timer("log_softmax");
  const Tensor y = shifted("log_softmax", x, axis);
  y -= log(exp(y).sum(axis, true));
  return record("log_softmax", {x}, y, {y},
                [=](const Tensor& grad) { return Grads{grad - exp(y) * grad.sum(axis, true)}; });
}

Tensor dropout(const Tensor& x, double p, bool training) {
  const OpTimer timer("dropout");
  check(p >= 0 && p <= 1, "dropout: p must lie in [0, 1], got ", p);
  if (!training || p == 0) return x;
  core::check_floating("dropout", x.dtype());
  const Tensor mask(Array::empty_like(x.array(), x.dtype()));
  mask.copy_(rand(x.shape()) >= p);
  if (p < 1) mask /= 1 - p;
  return x * mask;
}

Tensor dropout2d(const Tensor& x, double p, bool training) {
  check(x.dim() == 4, "dropout2d: the input must have shape (N, C, H, W), got ", x.shape());
  const Tensor mask = dropout(ones({x.size(0), x.size(1), 1, 1}, x.dtype()), p, training);
  return training ? x * mask : x;
}

}  // namespace tarn
