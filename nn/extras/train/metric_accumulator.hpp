#pragma once

#include "../tasks/task.hpp"

namespace tarn::training {

/// A weighted mean, taken a part at a time.
struct Mean {
  void add(double part, double its_weight) {
    sum += part * its_weight;
    weight += its_weight;
  }
  double value() const { return sum / weight; }

  double sum = 0, weight = 0;
};

/// Lists of tensors that come a batch at a time.
struct Batches {
  /// Whether a batch has as many tensors as the others, of the same shapes but for the first axis.
  bool fits(const TensorList& batch) const;
  /// Keeps a copy.
  void add(const TensorList& batch);
  /// The first tensors of all batches as one, then the second, and so on.
  TensorList joined() const;

  std::vector<std::vector<Tensor>> columns;
};

/// A metric of examples that come a batch at a time. Such metrics as F1 are no mean over batches, so the outputs and
/// targets are kept, and measured at once.
class MetricAccumulator {
 public:
  /// `examples` is how many there will be.
  MetricAccumulator(nn::Metric metric, Index examples) : metric_(std::move(metric)), examples_(examples) {}

  /// Without a measure, the metric is the task's.
  void add(const Task& task, const TensorList& outputs, const TensorList& targets);
  double value(const Task& task) const;

  /// Adds what is kept to a checkpoint's tensors.
  void store_in(TensorMap& tensors) const;
  /// Takes that out of them again.
  void take_from(TensorMap& tensors);

  /// Of the batches that were measured as they came: the task's sums, or a weighted sum and its weight.
  std::vector<double> sums;

 private:
  void keep(const TensorList& outputs, const TensorList& targets);

  nn::Metric metric_;
  Index examples_;
  Batches outputs_, targets_;
};

}  // namespace tarn::training
