#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {

// The weight is updated in row-major order, in which the optimiser's state lies.

void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity) {
  const Array rows = weight.contiguous();
  (has_simd() ? fast::sgd_update : reference::sgd_update)(step, rows, grad.contiguous(), velocity);
  if (rows.storage() != weight.storage()) weight.copy_from(rows);
}

void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square) {
  const Array rows = weight.contiguous();
  (has_simd() ? fast::adam_update : reference::adam_update)(step, rows, grad.contiguous(), mean, square);
  if (rows.storage() != weight.storage()) weight.copy_from(rows);
}

}  // namespace tarn::core
