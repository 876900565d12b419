#pragma once

#include "task.hpp"

namespace tarn::training {

/// One class for each example, or for each of its pixels, scored by the share that is right.
class Classification : public Task {
 public:
  using Task::Task;

  bool has_classes() const override { return true; }
  Strings summary(const data::Dataset& examples) const override;
  void check_suits(const Tensor& output, const Tensor& target) const override;
  std::pair<Tensor, double> loss(const Tensor& output, const Tensor& target) const override;
  Tensor training_loss(const Tensor& output, const Tensor& target, double smoothing,
                       const Tensor& class_weights) const override;
  std::string loss_in_words(double smoothing) const override;
  std::string metric_name() const override { return "accuracy"; }
  std::vector<double> sums(const Tensor& output, const Tensor& target) const override;
  double metric(const std::vector<double>& sums) const override { return sums[0] / std::max(sums[1], 1.0); }
  void note(Index first, const Tensor& output, const Tensor& target, nn::Scores& scores) const override;
  Figures figures(const nn::Scores& scores) const override;
  std::string sections(const Report& report) const override;
  Tensor values(const Tensor& output) const override;
  Tensor decide(const Tensor& output) const override { return output.argmax(1); }
  Answer answer(const Tensor& values, Index top) const override;
  Strings answer_columns() const override { return {"rank", "class", "probability"}; }
};

/// How many of the examples have each class.
std::vector<Index> class_counts(const data::Dataset& examples, std::size_t classes);

/// The report's tables of precision and recall, and of which classes are taken for which.
std::string class_tables(const Strings& classes, const nn::Scores& scores);

}  // namespace tarn::training
