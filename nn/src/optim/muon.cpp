#include <tarn/autograd/create.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/update.hpp>
#include <tarn/optim/muon.hpp>

#include <cmath>

namespace tarn::optim {
namespace {

// Each Newton-Schulz step puts x's singular values through a polynomial that takes them all toward 1 (Keller Jordan and
// others, 2024). It multiplies x from the left, by a factor that depends only on the small matrix x x^T. This gives the
// product of those factors.
Tensor newton_schulz(const Tensor& gram, Index steps) {
  Tensor factor = 3.4445 * eye(gram.size(0), gram.dtype()) - 4.775 * gram + 2.0315 * matmul(gram, gram);
  if (steps == 1) return factor;
  return matmul(newton_schulz(matmul(factor, matmul(gram, factor)), steps - 1), factor);
}

Tensor orthogonalized(const Tensor& matrix, const MuonOptions& o) {
  if (matrix.size(0) > matrix.size(1)) return orthogonalized(matrix.transpose(0, 1), o).transpose(0, 1);
  Tensor x = matrix / clamp_min(sqrt((matrix * matrix).sum()), o.eps);
  constexpr Index at_once = 4;  // More would blow up the rounding errors in x x^T.
  for (Index left = o.ns_steps; left > 0; left -= at_once)
    x = matmul(newton_schulz(matmul(x, x.transpose(0, 1)), std::min(left, at_once)), x);
  return x;
}

double adjustment(const Shape& matrix, AdjustLr rule) {
  const auto rows = static_cast<double>(matrix[0]), columns = static_cast<double>(matrix[1]);
  if (rule == AdjustLr::match_rms_adamw) return 0.2 * std::sqrt(std::max(rows, columns));
  return std::sqrt(std::max(1.0, rows / columns));
}

}  // namespace

void MuonOptions::validate() const {
  check(lr >= 0 && weight_decay >= 0 && eps >= 0 && std::isfinite(lr + weight_decay + eps), name,
        ": lr, weight_decay and eps must be finite and not negative, got ", lr, ", ", weight_decay, " and ", eps);
  check(momentum >= 0 && momentum < 1, name, ": momentum must lie in [0, 1), got ", momentum);
  check(ns_steps >= 0 && ns_steps < 100, name, ": ns_steps must be from 0 to 99, got ", ns_steps);
}

void Muon::update(Slot& slot, const Tensor& grad) {
  const MuonOptions& o = options(slot.group);
  const Tensor& weight = slot.parameter;
  const Tensor average = slot.memory("momentum_buffer");
  const bool is_matrix = weight.dim() >= 2 && weight.numel() > 0;
  if (!is_matrix || !o.orthogonalize) {
    core::adam_update(
        {o.lr, o.momentum, 0.99, 1e-8, is_matrix ? o.weight_decay : 0, true, static_cast<double>(slot.steps)},
        weight.array(), grad.array(), average.array(), slot.memory("exp_avg_sq").array());
    return;
  }
  (average *= o.momentum) += grad;
  const Tensor direction = (o.nesterov ? grad + o.momentum * average : average).flatten(1);
  weight *= 1 - o.lr * o.weight_decay;
  weight -= o.lr * adjustment(direction.shape(), o.adjust_lr_fn) * orthogonalized(direction, o).reshape(weight.shape());
}

}  // namespace tarn::optim
