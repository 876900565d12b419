#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// What becomes of the losses of single elements. `batchmean`, the sum over the batch's size, is only for `kl_div`.
enum class Reduction { mean, sum, none, batchmean };

/// For `cross_entropy` and `nll_loss`.
struct ClassLossOptions {
  Tensor weight{};            ///< One for each class. The mean is then over the targets' weights.
  Index ignore_index = -100;  ///< Targets with this value add no loss, and do not count for the mean.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< The share of each target that is spread over all classes.
};

/// Minus the log-probability of each target. Scores are (C), (N, C) or (N, C, ...), and the targets int64 or uint8 in
/// [0, C), with that shape less the C. The scores are logits. Floating targets of the scores' own shape are the
/// probabilities of the classes, as mixup and distillation give.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const ClassLossOptions& options = {});
/// The same for class numbers, and scores that are log-probabilities already.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& targets, const ClassLossOptions& options = {});

/// For `mse_loss` and `l1_loss`.
struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// Squared differences. The shapes must be equal, since broadcasting here is nearly always a mistake.
Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});
/// The same for absolute differences.
Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});

/// For `smooth_l1_loss`.
struct SmoothL1LossOptions {
  Reduction reduction = Reduction::mean;
  double beta = 1;
};

/// The same for d * d / (2 * beta) where the difference d is below beta, and |d| - beta / 2 elsewhere.
Tensor smooth_l1_loss(const Tensor& x, const Tensor& target, const SmoothL1LossOptions& options = {});

/// For `binary_cross_entropy`.
struct WeightedLossOptions {
  Tensor weight{};  ///< On each element's loss, broadcast.
  Reduction reduction = Reduction::mean;
};

/// Binary cross-entropy of probabilities and targets of one shape, which lie in [0, 1]. Logarithms stop at -100.
Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target, const WeightedLossOptions& options = {});

/// For `binary_cross_entropy_with_logits`.
struct BinaryLossOptions {
  Tensor weight{};  ///< On each element's loss, broadcast.
  Reduction reduction = Reduction::mean;
  Tensor pos_weight{};  ///< On the loss of positive targets, broadcast.
};

/// Binary cross-entropy of sigmoid(logits) and targets in [0, 1] of the same shape, without overflow.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BinaryLossOptions& options = {});

/// For `kl_div`.
struct KLDivOptions {
  Reduction reduction = Reduction::mean;  ///< As in PyTorch. The divergence of each sample, averaged, is `batchmean`.
  bool log_target = false;                ///< The target holds log-probabilities too.
};

/// target * (log(target) - log_probabilities), which is 0 where the target is.
Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, const KLDivOptions& options = {});

/// For `triplet_margin_loss`.
struct TripletMarginOptions {
  double margin = 1;
  double p = 2;
  double eps = 1e-6;  ///< Added to each difference.
  bool swap = false;  ///< Take the negative's distance from the positive, if that is less.
  Reduction reduction = Reduction::mean;
};

/// max(0, margin + |anchor - positive| - |anchor - negative|), with p-norms along the last axis.
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginOptions& options = {});

/// For `ctc_loss`.
struct CTCLossOptions {
  Index blank = 0;                        ///< The class that stands for no label.
  Reduction reduction = Reduction::mean;  ///< For the mean, each loss is first divided by its target's length.
  bool zero_infinity = false;             ///< A target that is too long for its input adds no loss and no gradient.
};

/// Minus the log-probability that a sequence spells its target, in any alignment. `log_probs` are (T, N, C) or (T, C),
/// and the int64 targets padded rows (N, S) or all in one vector. Both kinds of length are int64 (N). As in PyTorch,
/// the gradient is right only for `log_probs` that come from `log_softmax`, and there is no second derivative.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossOptions& options = {});

}  // namespace tarn
