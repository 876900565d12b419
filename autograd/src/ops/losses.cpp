// Losses that compare a prediction with a target of its shape.
#include "losses.hpp"

namespace tarn {

using namespace ops;

namespace {

using core::Binary;

void check_pair(std::string_view op, const Tensor& x, const Tensor& target) {
  core::check_floating(op, x.dtype());
  check(x.shape() == target.shape(), op, ": the input ", x.shape(), " and the target ", target.shape(),
        " must have one shape");
}

Tensor scaled(std::string_view op, const Tensor& losses, const Tensor& weight) {
  if (!weight.defined()) return losses;
  check(core::broadcast(op, losses.shape(), weight.shape()) == losses.shape(), op, ": a weight of shape ",
        weight.shape(), " does not fit the input ", losses.shape());
  return weighted(losses, weight);
}

// A row of binary_table.hpp as a loss. Where only their sum is wanted, the single losses are never stored.
Tensor loss_of(std::string_view op, Binary row, const Tensor& x, const Tensor& target, Reduction reduction,
               const Tensor& weight = {}, double a = 0) {
  const OpTimer timer(op);
  check_pair(op, x, target);
  const bool only_sum = reduction != Reduction::none && !weight.defined();
  const Tensor losses = binary_op(row, x, target, a, only_sum ? std::optional(Shape()) : std::nullopt);
  return reduced(op, scaled(op, losses, weight), reduction, static_cast<double>(x.numel()));
}

}  // namespace

Tensor reduced(std::string_view op, const Tensor& losses, Reduction reduction, double count) {
  check(reduction != Reduction::batchmean, op, ": the reduction batchmean is only for kl_div");
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? losses.sum() : losses.sum() / count;
}

Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  return loss_of("mse_loss", Binary::squared_error, x, target, options.reduction);
}

Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  return loss_of("l1_loss", Binary::powered_error, x, target, options.reduction, {}, 1);
}

Tensor smooth_l1_loss(const Tensor& x, const Tensor& target, const SmoothL1LossOptions& options) {
  const char* op = "smooth_l1_loss";
  check(options.beta >= 0, op, ": beta must not be negative, got ", options.beta);
  if (options.beta == 0) return loss_of(op, Binary::powered_error, x, target, options.reduction, {}, 1);
  return loss_of(op, Binary::smooth_l1, x, target, options.reduction, {}, options.beta);
}

Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target, const WeightedLossOptions& options) {
  const char* op = "binary_cross_entropy";
  check_pair(op, probabilities, target);
  const Tensor x = probabilities.detach();
  if (sum_of(op, Binary::count_improbable, x, target.detach(), {}).item<bool>()) {
    fail(op, ": the input and the target must lie in [0, 1], got ", x.min().item<double>(), " to ",
         x.max().item<double>(), " and ", target.min().item<double>(), " to ", target.max().item<double>(),
         "; for logits use ", op, "_with_logits");
  }
  return loss_of(op, Binary::binary_cross_entropy, probabilities, target.to(x.dtype()), options.reduction,
                 options.weight);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, const BinaryLossOptions& options) {
  const char* op = "binary_cross_entropy_with_logits";
  check_pair(op, logits, target);
  const Tensor truth = target.to(logits.dtype());
  if (!options.pos_weight.defined())
    return loss_of(op, Binary::binary_cross_entropy_with_logits, logits, truth, options.reduction, options.weight);
  const Tensor if_false = weighted(logsigmoid(-logits), truth - 1);
  const Tensor if_true = scaled(op, weighted(logsigmoid(logits), truth), options.pos_weight);
  return reduced(op, scaled(op, if_false - if_true, options.weight), options.reduction,
                 static_cast<double>(logits.numel()));
}

Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, const KLDivOptions& options) {
  const char* op = "kl_div";
  const Tensor& x = log_probabilities;
  if (options.reduction == Reduction::batchmean)
    return kl_div(x, target, {Reduction::sum, options.log_target}) / at_least_1d(x.shape())[0];
  if (!options.log_target) return loss_of(op, Binary::kl_div, x, target, options.reduction);
  check_pair(op, x, target);
  return loss_of(op, Binary::weighted, target - x, exp(target), options.reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginOptions& options) {
  const char* op = "triplet_margin_loss";
  const OpTimer timer(op);
  check(anchor.dim() == positive.dim() && anchor.dim() == negative.dim(), op,
        ": the three inputs must have one rank, got ", anchor.shape(), ", ", positive.shape(), " and ",
        negative.shape());
  check(options.margin > 0, op, ": the margin must be positive, got ", options.margin);
  const auto apart = [&](const Tensor& x, const Tensor& y) { return distance(op, x, y, options.p, -1); };
  const Tensor shifted = anchor + options.eps;
  Tensor far = apart(shifted, negative);
  if (options.swap) far = minimum(far, apart(positive + options.eps, negative));
  const Tensor losses = clamp_min(options.margin + apart(shifted, positive) - far, 0);
  return reduced(op, losses, options.reduction, static_cast<double>(losses.numel()));
}

}  // namespace tarn
