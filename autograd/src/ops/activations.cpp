#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/core/reduce.hpp>

#include "elementwise.hpp"

namespace tarn {
namespace {

// x less its maximum along the axis, with no history. Softmax is the same for it, and its exp cannot overflow.
Tensor shifted(std::string_view op, const Tensor& x, Index axis) {
  core::check_floating(op, x.dtype());
  const int along = core::wrap_axis(op, axis, x.shape());
  return x.numel() == 0 ? x.detach() : x.detach() - Tensor(core::reduce(core::Reduce::max, x.array(), {along}));
}

}  // namespace

Tensor relu(const Tensor& x) { return unary_op(core::Unary::relu, x, From::output, relu_grad); }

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

}  // namespace tarn
