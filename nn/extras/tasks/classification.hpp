#pragma once

#include "decisions.hpp"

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
  std::vector<Row> sums(const Tensor& output, const Tensor& target) const override;
  double metric(const Row& sums) const override { return sums[0] / std::max(sums[1], 1.0); }
  void note(Index first, const Tensor& given, const Tensor& labels, nn::Scores& scores) const override;
  void judge(nn::Scores& scores) const override;
  std::pair<double, double> interval(const std::vector<Row>& rows) const override;
  void check_threshold(const nn::FitOptions& options) const override;
  std::vector<double> thresholds_for(const nn::Scores& validation, const nn::FitOptions& options) const override;
  json curves(const nn::Scores& scores) const override;
  Strings each_prediction(const nn::Scores& scores, const std::function<void(const json&)>& visit) const override;
  Tensor logits(const Tensor& output) const override;
  Figures figures(const nn::Scores& scores) const override;
  std::string sections(const Report& report) const override;
  Tensor values(const Tensor& output) const override;
  Tensor decide(const Tensor& output) const override;
  Answer answer(const Tensor& values, Index top) const override;
  Strings answer_columns() const override { return {"rank", "class", "probability"}; }

 private:
  // The one that has a threshold, or else the second.
  Index positive() const;
  Index named_positive(const nn::FitOptions& options) const;
  Tensor decided(const Tensor& probabilities) const;
  // Each class against the others, or of two just the positive one; and how sure the model is of its guesses.
  std::pair<std::vector<Decisions>, Decisions> decisions(const nn::Scores& scores) const;
};

/// How many of the examples have each class.
std::vector<Index> class_counts(const data::Dataset& examples, std::size_t classes);

/// The report's tables of precision and recall, and of which classes are taken for which.
std::string class_tables(const Strings& classes, const nn::Scores& scores);

}  // namespace tarn::training
