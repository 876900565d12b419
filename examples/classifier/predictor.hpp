#pragma once

#include "common.hpp"

namespace classifier {

/// A model's answers on labelled data, with an entry for each example.
struct Scores {
  double accuracy() const;
  /// Counts by true class, and then by predicted class.
  std::vector<std::map<Index, Index>> confusion() const;

  Tensor labels, guesses, confidence;
  double loss;  ///< The mean cross-entropy.
  std::size_t classes;
};

/// Runs a model in eval mode on one batch at a time. Random layers draw from a stream of their own, so the results are
/// repeatable and training is not disturbed.
struct Predictor {
  /// Takes a batch's first position, its probabilities (examples, classes), and its labels if it has any.
  using Consumer = std::function<void(Index first, const Tensor& probabilities, const Tensor& labels)>;

  /// Throws, naming the example, if the model gives NaN for one.
  void each_batch(const data::Part& part, const Consumer& consume) const;
  Scores score(const data::Part& part) const;

  nn::Layer& model;
  const nn::Checkpoint& checkpoint;  ///< For all but the weights.
  std::string source{};              ///< What messages put before an example's name.
  Index passes = 1;                  ///< To be averaged.
  Index batch_size = 0;              ///< 0 is "as in training".
};

/// A checkpoint's model. Throws, naming the file, unless the model, the classes, the shape and the normalisation fit
/// together.
std::unique_ptr<nn::Layer> build_classifier(const nn::Checkpoint& checkpoint, const fs::path& file);

}  // namespace classifier
