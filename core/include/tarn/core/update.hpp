#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// As in `optim::SGDOptions`.
struct SgdStep {
  double lr, momentum, dampening, weight_decay;
  bool nesterov;
};

struct AdamStep {
  double lr, beta1, beta2, eps, weight_decay;
  bool decoupled;  ///< AdamW's weight decay.
  double number;   ///< Of this step, from 1.
};

/// One step of SGD in one pass over memory. `velocity` is contiguous, or undefined without momentum.
void sgd_update(const SgdStep& step, const Array& weight, const Array& grad, const Array& velocity);

/// One step of Adam in one pass over memory. The moving averages are contiguous.
void adam_update(const AdamStep& step, const Array& weight, const Array& grad, const Array& mean, const Array& square);

}  // namespace tarn::core
