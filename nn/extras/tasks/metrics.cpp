#include <tarn/autograd/math.hpp>

#include <cmath>

#include "../readers/text.hpp"
#include "sweep.hpp"

namespace tarn::training {
namespace {

// Each example's score, and whether it is a yes.
std::vector<std::pair<double, double>> paired(const char* what, const Tensor& scores, const Tensor& truth) {
  check(scores.shape() == truth.shape() && scores.numel() > 0, what,
        ": needs some scores, and truths of their shape; got ", scores.shape(), " and ", truth.shape());
  const std::vector<double> values = scores.to_vector<double>(), yes = truth.to_vector<double>();
  std::vector<std::pair<double, double>> pairs(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i]) || (yes[i] != 0 && yes[i] != 1))
      fail(what, ": needs a number and a truth of 0 or 1, but example ", i, " has ", values[i], " and ", yes[i]);
    pairs[i] = {values[i], yes[i]};
  }
  return pairs;
}

struct Bin {
  double probabilities = 0, present = 0, count = 0;
};

// A probability on a border belongs to the bin below.
std::vector<Bin> bins_of(const char* what, const Tensor& probabilities, const Tensor& truth, Index count) {
  check(count > 0 && count <= 1'000'000, what, ": needs 1 to 1,000,000 bins, got ", count);
  std::vector<Bin> bins(static_cast<std::size_t>(count));
  for (const auto& [probability, yes] : paired(what, probabilities, truth)) {
    check(probability >= 0 && probability <= 1, what, ": needs probabilities from 0 to 1, got ", probability);
    Bin& bin = bins.data()[std::max<Index>(std::lround(std::ceil(probability * static_cast<double>(count))) - 1, 0)];
    bin = {bin.probabilities + probability, bin.present + yes, bin.count + 1};
  }
  std::erase_if(bins, [](const Bin& bin) { return bin.count == 0; });
  return bins;
}

void add_point(nn::ScoreCurve& curve, double x, double y, double threshold) {
  curve.x.push_back(x);
  curve.y.push_back(y);
  curve.thresholds.push_back(threshold);
}

}  // namespace

Sweep::Sweep(const char* what, const Tensor& scores, const Tensor& truth) {
  std::vector<std::pair<double, double>> pairs = paired(what, scores, truth);
  std::ranges::sort(pairs, std::greater());
  for (const auto& [score, yes] : pairs) {
    if (steps.empty() || steps.back().score != score) steps.emplace_back();
    steps.back() = {score, present += yes, ++all};
  }
}

std::optional<double> Sweep::best(const std::function<double(double, double)>& gain) const {
  const auto top = std::ranges::max_element(steps, {}, [&](const Step& step) { return gain(step.right, step.given); });
  if (gain(top->right, top->given) <= 0) return std::nullopt;
  if (top + 1 == steps.end()) return top->score;
  // It must part the two scores in float32 too.
  const double below = (top + 1)->score, halfway = static_cast<float>((top->score + below) / 2);
  return below < halfway && halfway <= top->score ? halfway : top->score;
}

Goal::Goal(const std::string& words) : kind(words.substr(0, words.find('='))) {
  if (words == "f1") return;
  least = data::parse_number(words.substr(std::min(kind.size() + 1, words.size()))).value_or(0);
  check((kind == "recall" || kind == "precision") && least > 0 && least <= 1,
        "`threshold` must be f1, recall=R or precision=P, with R or P above 0 and up to 1; got '", words, "'");
}

}  // namespace tarn::training

namespace tarn::nn {

using training::Sweep;

ScoreCurve roc_curve(const Tensor& scores, const Tensor& truth) {
  const Sweep sweep("roc_curve", scores, truth);
  ScoreCurve curve{{0}, {0}, {HUGE_VAL}};
  for (const auto& [score, right, given] : sweep.steps)
    training::add_point(curve, (given - right) / (sweep.all - sweep.present), right / sweep.present, score);
  return curve;
}

double roc_auc(const Tensor& scores, const Tensor& truth) {
  const auto [x, y, thresholds] = roc_curve(scores, truth);
  double area = 0;
  for (std::size_t i = 1; i < x.size(); ++i) area += (x[i] - x[i - 1]) * (y[i] + y[i - 1]) / 2;
  return area;
}

ScoreCurve precision_recall_curve(const Tensor& scores, const Tensor& truth) {
  const Sweep sweep("precision_recall_curve", scores, truth);
  ScoreCurve curve{{0}, {1}, {HUGE_VAL}};
  for (const auto& [score, right, given] : sweep.steps)
    training::add_point(curve, right / sweep.present, right / given, score);
  return curve;
}

double average_precision(const Tensor& scores, const Tensor& truth) {
  const auto [recall, precision, thresholds] = precision_recall_curve(scores, truth);
  double sum = 0;
  for (std::size_t i = 1; i < recall.size(); ++i) sum += (recall[i] - recall[i - 1]) * precision[i];
  return sum;
}

ScoreCurve calibration_curve(const Tensor& probabilities, const Tensor& truth, Index bins) {
  ScoreCurve curve;
  for (const training::Bin& bin : training::bins_of("calibration_curve", probabilities, truth, bins)) {
    curve.x.push_back(bin.probabilities / bin.count);
    curve.y.push_back(bin.present / bin.count);
  }
  return curve;
}

double calibration_error(const Tensor& probabilities, const Tensor& truth, Index bins) {
  double sum = 0;
  for (const training::Bin& bin : training::bins_of("calibration_error", probabilities, truth, bins))
    sum += std::abs(bin.present - bin.probabilities);
  return sum / static_cast<double>(truth.numel());
}

double choose_threshold(const Tensor& scores, const Tensor& truth, const std::string& goal) {
  const training::Goal wanted(goal);
  const Sweep sweep("choose_threshold", scores, truth);
  const std::optional<double> threshold = sweep.best([&](double right, double given) {
    const double precision = right / given, recall = right / std::max(sweep.present, 1.0);
    if (wanted.kind == "recall") return recall >= wanted.least ? precision : 0;
    if (wanted.kind == "precision") return precision >= wanted.least ? recall : 0;
    return 2 * right / (given + sweep.present);
  });
  if (!threshold)
    fail("no `threshold` reaches ", goal, " on these ", sweep.all, " examples, of which ", sweep.present,
         " are positive");
  return *threshold;
}

}  // namespace tarn::nn
