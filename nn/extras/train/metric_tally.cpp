#include "metric_tally.hpp"

#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "measures.hpp"

namespace tarn::training {
namespace {

constexpr Index most_kept_values = Index{1} << 28;
constexpr const char* outputs_key = "metric.outputs";
constexpr const char* targets_key = "metric.targets";

}  // namespace

void MetricTally::add(const Tensor& outputs, const Tensor& targets) {
  const NoGrad no_grad;
  const auto count = static_cast<double>(targets.size(0));
  if (!metric_.measure) {
    const auto labelled = static_cast<double>(count_labelled(outputs, targets));
    const auto right = (outputs.argmax(1) == targets.to(int64)).sum().item<double>();
    if (labelled > 0) by_batch.add(right / labelled, count * labelled / static_cast<double>(targets.numel()));
  } else if (metric_.is_mean) {
    by_batch.add(measured("metric", metric_.measure, outputs.detach(), targets).item<double>(), count);
  } else {
    keep(outputs, targets);
  }
}

void MetricTally::keep(const Tensor& outputs, const Tensor& targets) {
  const char* advice = "; if it is a mean over examples, set its `is_mean`";
  const Index each = (outputs.numel() + targets.numel()) / targets.size(0);
  check(each <= most_kept_values / examples_, "the metric '", metric_.name, "' sees all ", examples_,
        " examples at once, but with ", each, " values each they are past the limit of 2^28", advice);
  const auto fits = [](const Tensor& batch, const std::vector<Tensor>& earlier) {
    return earlier.empty() || batch.shape().without(0) == earlier[0].shape().without(0);
  };
  check(outputs.dim() > 0 && fits(outputs, outputs_) && fits(targets, targets_), "the metric '", metric_.name,
        "' sees all examples at once, but outputs ", outputs.shape(), " and targets ", targets.shape(),
        " cannot be joined to the others", advice);
  outputs_.push_back(outputs.detach().clone());
  targets_.push_back(targets.detach().clone());
}

double MetricTally::value() const {
  if (outputs_.empty()) return by_batch.value();
  const NoGrad no_grad;
  const Tensor targets = cat(targets_);
  const auto of_kept = measured("metric", metric_.measure, cat(outputs_), targets).item<double>();
  if (by_batch.weight == 0) return of_kept;
  // A run that was stopped in this epoch may have left only a mean of its first batches.
  Mean of_both = by_batch;
  of_both.add(of_kept, static_cast<double>(targets.size(0)));
  return of_both.value();
}

void MetricTally::store_in(TensorMap& tensors) const {
  if (outputs_.empty()) return;
  tensors[outputs_key] = cat(outputs_);
  tensors[targets_key] = cat(targets_);
}

void MetricTally::take_from(TensorMap& tensors) {
  if (!tensors.contains(outputs_key) || !tensors.contains(targets_key)) return;
  outputs_ = {tensors.extract(outputs_key).mapped()};
  targets_ = {tensors.extract(targets_key).mapped()};
}

}  // namespace tarn::training
