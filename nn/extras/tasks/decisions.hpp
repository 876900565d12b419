// What classes and tags share: they are yes-or-no decisions, with curves and further scores.
#pragma once

#include <tarn/nn/metrics.hpp>

#include "task.hpp"

namespace tarn::training {

/// Probabilities of a yes, and the truth.
struct Decisions {
  std::string name;
  Tensor probabilities, truth;
};

/// Adds `auc` and `average_precision`, as means over those decisions that have examples of both kinds, and the
/// `calibration_error` of the `sure` ones.
void add_decision_scores(const std::vector<Decisions>& each, const Decisions& sure, nn::Scores& scores);

/// `roc`, `precision_recall` and `calibration`, each with lists `x` and `y` by name.
json curves_of(const std::vector<Decisions>& each, const Decisions& sure);

}  // namespace tarn::training
