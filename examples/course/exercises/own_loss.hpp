// This cross-entropy is right on paper, but gives NaN for large logits, since exp(100) does not fit a float32. Mend it.
// Hint: adding one number to all logits of an example changes no probability.
#pragma once

#include <tarn/tarn.hpp>

namespace own_loss {

using tarn::Tensor;

/// The logits are (N, classes), and the labels (N).
inline Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  const Tensor odds = tarn::exp(logits);
  const Tensor log_probabilities = tarn::log(odds / odds.sum(1, true));
  return -tarn::gather(log_probabilities, 1, labels.unsqueeze(1)).mean();
}

}  // namespace own_loss
