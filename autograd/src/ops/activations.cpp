#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>

#include <numbers>

#include "shared.hpp"

namespace tarn {
namespace {

// x less its maximum along the axis. Softmax is the same for it, and its exp cannot overflow.
Tensor shifted(std::string_view op, const Array& values, Index axis) {
  core::check_floating(op, values.dtype());
  core::wrap_axis(op, axis, at_least_1d(values.shape()));
  const Tensor x(values);
  return x.numel() == 0 ? x.clone() : x - x.amax(axis, true);
}

struct Softmax {
  static constexpr const char* name = "softmax";
  Index axis;

  Value value(const Inputs& in) const {
    const Tensor y = exp(shifted(name, in[0], axis));
    return (y /= y.sum(axis, true)).array();
  }
  static Reads reads(const Inputs&) { return {.output = true}; }
  Grads gradient(const Backprop& b) const {
    const Tensor y = b.output();
    return {y * (b.grad - (b.grad * y).sum(axis, true))};
  }
};

struct LogSoftmax {
  static constexpr const char* name = "log_softmax";
  Index axis;

  Value value(const Inputs& in) const {
    const Tensor y = shifted(name, in[0], axis);
    return (y -= log(exp(y).sum(axis, true))).array();
  }
  static Reads reads(const Inputs&) { return {.output = true}; }
  Grads gradient(const Backprop& b) const { return {b.grad - exp(b.output()) * b.grad.sum(axis, true)}; }
};

}  // namespace

Tensor gelu(const Tensor& x, Approximate approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Tensor step =
      approximate == Approximate::none ? erf(x / sqrt2) : tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
  return x * (0.5 + 0.5 * step);
}

Tensor softmax(const Tensor& x, Index axis) { return apply(Softmax{axis}, {x}); }

Tensor log_softmax(const Tensor& x, Index axis) { return apply(LogSoftmax{axis}, {x}); }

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
