#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// What becomes of the losses of single elements.
enum class Reduction { mean, sum, none };

/// For `cross_entropy` and `nll_loss`.
struct ClassLossOptions {
  Tensor weight{};            ///< One for each class. The mean is then over the targets' weights.
  Index ignore_index = -100;  ///< Targets with this value add no loss, and do not count for the mean.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< The share of each target that is spread over all classes.
};

/// Minus the log-probability of each target. Scores are (C), (N, C) or (N, C, ...), and the targets int64 or uint8 in
/// [0, C), with that shape less the C. The scores are logits.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const ClassLossOptions& options = {});
/// The same for scores that are log-probabilities already.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& targets, const ClassLossOptions& options = {});

/// For `mse_loss` and `l1_loss`.
struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// Squared differences. The shapes must be equal, since broadcasting here is nearly always a mistake.
Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});
/// The same for absolute differences.
Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});

/// For `binary_cross_entropy_with_logits`.
struct BinaryLossOptions {
  Tensor weight{};  ///< On each element's loss, broadcast.
  Reduction reduction = Reduction::mean;
  Tensor pos_weight{};  ///< On the loss of positive targets, broadcast.
};

/// Binary cross-entropy of sigmoid(logits) and targets in [0, 1] of the same shape, without overflow.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryLossOptions& options = {});

}  // namespace tarn
