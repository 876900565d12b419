// A solution of ../exercises/own_loss.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace own_loss {

using tarn::Tensor;

/// The logits are (N, classes), and the labels (N).
inline Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  const Tensor shifted = logits - logits.amax(1, true);
  const Tensor log_probabilities = shifted - tarn::log(tarn::exp(shifted).sum(1, true));
  return -tarn::gather(log_probabilities, 1, labels.unsqueeze(1)).mean();
}

}  // namespace own_loss
