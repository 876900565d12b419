// Scores of a yes-or-no decision over a whole data set, with the values of scikit-learn's. Each takes a score for each
// example, of which a greater one says yes, and the truth as 0 or 1 in the same shape.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn::nn {

/// Points in their order. Point i is what one gets by saying yes from `thresholds[i]` on.
struct ScoreCurve {
  std::vector<double> x{}, y{}, thresholds{};
};

/// The share of the yes examples that are found, over that of the no examples that are taken for yes. It begins at
/// (0, 0), with an infinite threshold.
ScoreCurve roc_curve(const Tensor& scores, const Tensor& truth);
/// The area under it. NaN unless there are examples of both kinds.
double roc_auc(const Tensor& scores, const Tensor& truth);

/// Precision over recall. It begins at (0, 1), with an infinite threshold.
ScoreCurve precision_recall_curve(const Tensor& scores, const Tensor& truth);
/// The mean of the precisions, each weighted by the recall that it adds. NaN without a yes example.
double average_precision(const Tensor& scores, const Tensor& truth);

/// For each of so many equal bins of probability that has examples: the share of those that are yes, over their mean
/// probability. It has no thresholds.
ScoreCurve calibration_curve(const Tensor& probabilities, const Tensor& truth, Index bins = 10);
/// The mean distance between those two, weighted by the bins' examples.
double calibration_error(const Tensor& probabilities, const Tensor& truth, Index bins = 10);

/// The threshold for a goal: "f1" for the best F1, "recall=0.95" for the best precision with at least that recall, or
/// "precision=0.9" for the best recall with at least that precision. It lies halfway between two scores. Throws if no
/// threshold reaches the goal.
double choose_threshold(const Tensor& scores, const Tensor& truth, const std::string& goal = "f1");

}  // namespace tarn::nn
