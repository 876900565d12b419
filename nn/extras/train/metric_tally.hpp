#pragma once

#include <tarn/nn/predictor.hpp>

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

/// A metric of examples that come a batch at a time. Such metrics as F1 are no mean over batches, so the outputs and
/// targets are kept, and measured at once.
class MetricTally {
 public:
  /// `examples` is how many there will be.
  MetricTally(nn::Metric metric, Index examples) : metric_(std::move(metric)), examples_(examples) {}

  /// Without a measure, the metric is the share of class numbers that are guessed right.
  void add(const Tensor& outputs, const Tensor& targets);
  double value() const;

  /// Adds what is kept to a checkpoint's tensors.
  void store_in(TensorMap& tensors) const;
  /// Takes that out of them again.
  void take_from(TensorMap& tensors);

  Mean by_batch;  ///< Of the batches that were measured as they came.

 private:
  void keep(const Tensor& outputs, const Tensor& targets);

  nn::Metric metric_;
  Index examples_;
  std::vector<Tensor> outputs_, targets_;
};

}  // namespace tarn::training
