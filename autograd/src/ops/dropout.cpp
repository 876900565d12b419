#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/random.hpp>

namespace tarn {

using namespace ops;

namespace {

// One draw for each position along the first `axes` axes. They are made in row-major order, whatever the layout.
Tensor drop(const char* op, const Tensor& x, int axes, double p, bool training) {
  const OpTimer timer(op);
  check(p >= 0 && p <= 1, op, ": p must lie in [0, 1], got ", p);
  if (!training || p == 0) return x;
  core::check_floating(op, x.dtype());
  Shape shape = x.shape();
  std::fill(shape.begin() + axes, shape.end(), 1);
  const core::Draw uniform = core::Draw::reserve(false, shape, float32);
  const Tensor draws = random_in_order(uniform, x.outline().memory_order()).to(x.dtype());
  return x * unary_op(core::Unary::dropout_mask, draws, p, p < 1 ? 1 / (1 - p) : 0);
}

}  // namespace

Tensor dropout(const Tensor& x, double p, bool training) { return drop("dropout", x, x.dim(), p, training); }

Tensor dropout1d(const Tensor& x, double p, bool training) {
  check(x.dim() == 2 || x.dim() == 3, "dropout1d: the input must have shape (N, C, L) or (C, L), got ", x.shape());
  return drop("dropout1d", x, x.dim() - 1, p, training);
}

Tensor dropout2d(const Tensor& x, double p, bool training) {
  check(x.dim() == 4, "dropout2d: the input must have shape (N, C, H, W), got ", x.shape());
  return drop("dropout2d", x, 2, p, training);
}

Tensor dropout3d(const Tensor& x, double p, bool training) {
  check(x.dim() == 4 || x.dim() == 5, "dropout3d: the input must have shape (N, C, D, H, W) or (C, D, H, W), got ",
        x.shape());
  return drop("dropout3d", x, x.dim() - 3, p, training);
}

Tensor stochastic_depth(const Tensor& x, double p, DepthMode mode, bool training) {
  return drop("stochastic_depth", x, mode == DepthMode::row ? std::min(x.dim(), 1) : 0, p, training);
}

}  // namespace tarn
