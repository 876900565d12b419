// This cross-entropy is right on paper, but gives NaN for large logits, since exp(100) does not fit a float32. Mend it.
// Hints: adding one number to all logits of an example changes no probability, and logits.amax(1, true) is the largest
// of each. A tiny probability rounds to 0, whose log is infinite, but log(a / b) = log(a) - log(b).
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
