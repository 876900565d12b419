// Lowering a threshold through all scores, which the curves and the choice of a threshold share.
#pragma once

#include <tarn/nn/metrics.hpp>

namespace tarn::training {

struct Sweep {
  /// What is said yes to from one of the scores on.
  struct Step {
    double score, right, given;
  };

  /// Errors name `what`.
  Sweep(const char* what, const Tensor& scores, const Tensor& truth);

  /// The threshold at which `gain(right, given)` is greatest, if that is above 0.
  std::optional<double> best(const std::function<double(double right, double given)>& gain) const;

  std::vector<Step> steps;  ///< One for each different score, from the greatest down.
  double present = 0, all = 0;
};

/// What `choose_threshold` is to reach.
struct Goal {
  /// Throws unless the words are one.
  explicit Goal(const std::string& words);

  std::string kind;
  double least = 0;
};

}  // namespace tarn::training
