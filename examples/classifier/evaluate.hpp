#pragma once

#include "common.hpp"

namespace classifier {

/// A model's answers on some data.
struct Scores {
  double accuracy() const;
  /// The mean cross-entropy.
  double loss() const;
  /// Counts by true class, and then by predicted class.
  std::vector<std::map<Index, Index>> confusion() const;

  Tensor probabilities;  ///< (examples, classes)
  Tensor labels;         ///< Undefined for data without any.
};

/// Runs the model in eval mode, and averages `passes` runs. Random layers draw from a stream of their own, so the
/// result is repeatable and training is not disturbed.
Scores score(nn::Layer& model, const std::shared_ptr<const data::Dataset>& examples,
             const data::Normalization& normalization, Index passes = 1);

struct UseOptions {
  std::string checkpoint, format = "table";
  std::vector<std::string> inputs;
  DataFlags data;
  std::vector<Index> shape;
  Index passes = 1, top = 3;
};

/// The commands of these names.
void eval(const UseOptions& options);
void predict(const UseOptions& options);
void summary(const UseOptions& options);

}  // namespace classifier
