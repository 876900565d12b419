#include "metric_accumulator.hpp"

#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "measures.hpp"

namespace tarn::training {
namespace {

constexpr Index most_kept_values = Index{1} << 28;

// metric.outputs, metric.outputs.1 and so on.
std::string stored_key(const char* kind, std::size_t i) { return text("metric.", kind, i > 0 ? text('.', i) : ""); }

}  // namespace

bool Batches::fits(const TensorList& batch) const {
  const auto is_alike = [](const Tensor& next, const std::vector<Tensor>& column) {
    return next.shape().without(0) == column[0].shape().without(0);
  };
  if (std::any_of(batch.begin(), batch.end(), [](const Tensor& next) { return next.dim() == 0; })) return false;
  return columns.empty() || std::equal(batch.begin(), batch.end(), columns.begin(), columns.end(), is_alike);
}

void Batches::add(const TensorList& batch) {
  columns.resize(batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i) columns[i].push_back(batch[i].detach().clone());
}

TensorList Batches::joined() const {
  TensorList all;
  for (const std::vector<Tensor>& column : columns) all.push_back(cat(column));
  return all;
}

void MetricAccumulator::add(const Task& task, const TensorList& outputs, const TensorList& targets) {
  const NoGrad no_grad;
  std::vector<double> more;
  if (!metric_.measure) {
    if (!targets.empty()) more = total_of(task.sums(outputs[0], targets[0]));
  } else if (metric_.is_mean) {
    TensorList detached;
    for (const Tensor& output : outputs) detached.push_back(output.detach());
    const auto count = static_cast<double>(outputs[0].size(0));
    more = {measured("metric", metric_.measure, detached, targets).item<double>() * count, count};
  } else {
    return keep(outputs, targets);
  }
  sums.resize(more.size());
  std::ranges::transform(sums, more, sums.begin(), std::plus());
}

void MetricAccumulator::keep(const TensorList& outputs, const TensorList& targets) {
  const char* advice = "; if it is a mean over examples, set its `is_mean`";
  Index values = 0;
  std::vector<Shape> shapes;
  for (const TensorList* list : {&outputs, &targets}) {
    for (const Tensor& tensor : *list) values += shapes.emplace_back(tensor.shape()).numel();
  }
  const Index each = values / std::max<Index>(outputs[0].size(0), 1);
  check(each <= most_kept_values / examples_, "the metric '", metric_.name, "' sees all ", examples_,
        " examples at once, but with ", each, " values each they are past the limit of 2^28", advice);
  if (!outputs_.fits(outputs) || !targets_.fits(targets)) {
    fail("the metric '", metric_.name, "' sees all examples at once, but outputs and targets of shapes ",
         joined(shapes), " cannot be joined to the others", advice);
  }
  outputs_.add(outputs);
  targets_.add(targets);
}

double MetricAccumulator::value(const Task& task) const {
  if (!metric_.measure) return task.metric(sums);
  Mean of_both = sums.size() == 2 ? Mean{sums[0], sums[1]} : Mean();
  if (outputs_.columns.empty()) return of_both.value();
  const NoGrad no_grad;
  const TensorList outputs = outputs_.joined();
  const auto of_kept = measured("metric", metric_.measure, outputs, targets_.joined()).item<double>();
  if (of_both.weight == 0) return of_kept;
  // A run that was stopped in this epoch may have left only a mean of its first batches.
  of_both.add(of_kept, static_cast<double>(outputs[0].size(0)));
  return of_both.value();
}

void MetricAccumulator::store_in(TensorMap& tensors) const {
  for (const auto& [kind, kept] : {std::pair("outputs", outputs_.joined()), std::pair("targets", targets_.joined())}) {
    for (std::size_t i = 0; i < kept.size(); ++i) tensors[stored_key(kind, i)] = kept[i];
  }
}

void MetricAccumulator::take_from(TensorMap& tensors) {
  for (const auto& [kind, kept] : {std::pair("outputs", &outputs_), std::pair("targets", &targets_)}) {
    for (std::size_t i = 0; tensors.contains(stored_key(kind, i)); ++i)
      kept->columns.push_back({tensors.extract(stored_key(kind, i)).mapped()});
  }
}

}  // namespace tarn::training
