#include "decisions.hpp"

#include <tarn/autograd/math.hpp>

namespace tarn::training {
namespace {

bool has_both_kinds(const Decisions& decisions) {
  return decisions.truth.any().item<bool>() && !decisions.truth.all().item<bool>();
}

// Without the points that lie within a 500th of the one before.
json thinned(const nn::ScoreCurve& curve) {
  std::vector<double> x, y;
  for (std::size_t i = 0; i < curve.x.size(); ++i) {
    const bool is_near = i > 0 && std::abs(curve.x[i] - x.back()) + std::abs(curve.y[i] - y.back()) < 0.002;
    if (is_near && i + 1 < curve.x.size()) continue;
    x.push_back(rounded_probability(curve.x[i]));
    y.push_back(rounded_probability(curve.y[i]));
  }
  return {{"x", x}, {"y", y}};
}

}  // namespace

void add_decision_scores(const std::vector<Decisions>& each, const Decisions& sure, nn::Scores& scores) {
  const auto count = static_cast<double>(std::ranges::count_if(each, has_both_kinds));
  for (const Decisions& one : each) {
    if (!has_both_kinds(one)) continue;
    scores.more["auc"] += nn::roc_auc(one.probabilities, one.truth) / count;
    scores.more["average_precision"] += nn::average_precision(one.probabilities, one.truth) / count;
  }
  scores.more["calibration_error"] = nn::calibration_error(sure.probabilities, sure.truth);
}

json curves_of(const std::vector<Decisions>& each, const Decisions& sure) {
  constexpr std::size_t most_curves = 20;
  json curves{{"calibration", {{sure.name, thinned(nn::calibration_curve(sure.probabilities, sure.truth))}}}};
  for (std::size_t i = 0; i < std::min(each.size(), most_curves); ++i) {
    if (!has_both_kinds(each[i])) continue;
    const auto& [name, probabilities, truth] = each[i];
    curves["roc"][name] = thinned(nn::roc_curve(probabilities, truth));
    curves["precision_recall"][name] = thinned(nn::precision_recall_curve(probabilities, truth));
  }
  return curves;
}

}  // namespace tarn::training
