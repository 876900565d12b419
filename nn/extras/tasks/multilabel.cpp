// Tags, of which an example has any number. Each has a logit of its own, and is given from a threshold on.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/losses.hpp>
#include <tarn/autograd/math.hpp>

#include "../train/report.hpp"
#include "../train/wording.hpp"
#include "decisions.hpp"
#include "sweep.hpp"

namespace tarn::training {
namespace {

// With fewer examples of a tag, a threshold of its own would be chosen by luck.
constexpr double enough_for_own_threshold = 200;

double f1_of(double right, double given, double present) { return 2 * right / std::max(given + present, 1.0); }

class Multilabel : public RowTask {
 public:
  using RowTask::RowTask;

  Strings summary(const data::Dataset& examples) const override {
    Strings cells;
    for (const Index count : targets_of(examples).sum(0).to_vector<Index>()) cells.push_back(text(count));
    return cells;
  }

  std::string default_model(const ModelOutline& wanted) const override {
    return wanted.input.size() == 1 ? perceptron_for(wanted, 0.4) : classifier_for(wanted);
  }

  void choose_recipe(nn::FitOptions& options, const DataOutline& data) const override {
    choose_for_rows(options, data, 2000);
  }

  std::pair<Tensor, double> loss(const Tensor& output, const Tensor& target) const override {
    return {training_loss(output, target, 0, {}), output.size(0)};
  }
  Tensor training_loss(const Tensor& output, const Tensor& target, double smoothing, const Tensor&) const override {
    const Tensor truth = target.reshape(output.shape()).to(output.dtype());
    check(((truth >= 0) & (truth <= 1)).all().item<bool>(), "tags need targets from 0 to 1, got some from ",
          truth.min().item<double>(), " to ", truth.max().item<double>());
    return binary_cross_entropy_with_logits(output, truth * (1 - smoothing) + smoothing / 2);
  }
  std::string loss_in_words(double) const override { return "binary cross-entropy for each tag"; }

  // Micro-averaged: the counts are of all tags together.
  std::string metric_name() const override { return "f1"; }
  std::vector<Row> sums(const Tensor& output, const Tensor& target) const override {
    const Tensor given = decide(output), truth = target.reshape(output.shape()) > 0.5;
    return rows_of({(given & truth).sum(1), given.sum(1), truth.sum(1)});
  }
  double metric(const Row& sums) const override { return f1_of(sums[0], sums[1], sums[2]); }

  void judge(nn::Scores& scores) const override { add_decision_scores({all_tags(scores)}, all_tags(scores), scores); }
  json curves(const nn::Scores& scores) const override { return curves_of({all_tags(scores)}, all_tags(scores)); }

  void check_threshold(const nn::FitOptions& options) const override {
    check(!options.positive, "fit: `positive` is for classes, and not for tags");
  }

  // First one for all tags. A tag's own then raises the F1 of all if over F1 / 2 of the examples that it adds are right
  // (Lipton, Elkan and Naryanaswamy, arXiv 1402.1892).
  std::vector<double> thresholds_for(const nn::Scores& validation, const nn::FitOptions& options) const override {
    const auto [name, probabilities, truth] = all_tags(validation);
    if (!options.threshold && truth.sum().item<Index>() < 20) return {};
    const std::string goal = options.threshold.value_or("f1");
    const double shared = nn::choose_threshold(probabilities, truth, goal);
    const double f1 = metric(counts(probabilities >= shared, truth));
    std::vector<double> thresholds(static_cast<std::size_t>(truth.size(1)), shared);
    for (Index k = 0; goal == "f1" && k < truth.size(1); ++k) {
      if (truth.select(1, k).sum().item<double>() < enough_for_own_threshold) continue;
      const Sweep sweep("threshold", probabilities.select(1, k), truth.select(1, k));
      thresholds.data()[k] = sweep.best([&](double right, double given) { return right - given * f1 / 2; }).value_or(1);
    }
    return thresholds;
  }

  Figures figures(const nn::Scores& scores) const override {
    const Tensor given = decide(as_rows(scores.outputs, scores)), truth = as_rows(scores.targets, scores) > 0.5;
    Figures table{{"f1", "precision", "recall", "threshold", "examples", "tag"}};
    for (Index k = 0; k < truth.size(1); ++k) {
      const Row own = counts(given.select(1, k), truth.select(1, k));
      table.rows.push_back(
          {name_of(k), {2 * own[0] / (own[1] + own[2]), own[0] / own[1], own[0] / own[2], threshold(k), own[2]}});
    }
    return table;
  }

  std::string sections(const Report& report) const override {
    const Tensor probabilities = values(as_rows(report.scores.outputs, report.scores));
    const Tensor truth = as_rows(report.scores.targets, report.scores);
    const Tensor misses = abs(probabilities - truth).sum(1);
    std::string worst;
    for (const Index i : topk(misses, std::min<Index>(misses.numel(), 12)).indices.to_vector<Index>()) {
      Strings tags;
      for (Index k = 0; k < outputs(); ++k) {
        if (truth.at<double>({i, k}) > 0.5) tags.push_back(name_of(k));
      }
      worst += figure(report, i,
                      "has <b>" + escaped(tags.empty() ? "no tag" : joined(tags)) + "</b><br>given <b>" +
                          escaped(answer(probabilities[i], 0).words) + "</b>");
    }
    return table_html("By tag", figures(report.scores)) + "<h2>Worst mistakes</h2><div class=mistakes>" + worst +
           "</div>";
  }

  Tensor values(const Tensor& output) const override { return sigmoid(output); }
  Tensor decide(const Tensor& output) const override {
    const std::vector<double>& own = about_.thresholds;
    return values(output) >= (own.empty() ? tensor(0.5) : from_vector(own, {std::ssize(own)}));
  }
  std::string outputs_in_words() const override { return "a logit for each tag"; }

  Strings answer_columns() const override {
    Strings columns{"tags"};
    std::ranges::copy(about_.classes, std::back_inserter(columns));
    return columns;
  }
  Answer answer(const Tensor& probabilities, Index) const override {
    Answer answer{.fields = {{"tags", json::array()}}, .rows = {json::array({""})}};
    Strings tags;
    for (const Index k : sort(probabilities, 0, true).indices.to_vector<Index>()) {
      const auto probability = probabilities.at<double>({k});
      answer.rows[0][static_cast<std::size_t>(k + 1)] = answer.fields["probabilities"][name_of(k)] =
          rounded_probability(probability);
      if (probability < threshold(k)) continue;
      answer.words += text("  ", tags.emplace_back(name_of(k)), ' ', percent(probability));
      answer.fields["tags"].push_back({{"tag", name_of(k)}, {"probability", rounded_probability(probability)}});
    }
    answer.rows[0][0] = joined(tags, ";");
    if (tags.empty()) answer.words = "  no tag";
    return answer;
  }

 private:
  Decisions all_tags(const nn::Scores& scores) const {
    return {"all tags", values(as_rows(scores.outputs, scores)), as_rows(scores.targets, scores) > 0.5};
  }

  double threshold(Index tag) const { return about_.thresholds.empty() ? 0.5 : about_.thresholds.data()[tag]; }

  // Right, given and present.
  static Row counts(const Tensor& given, const Tensor& truth) {
    return {(given & truth).sum().item<double>(), given.sum().item<double>(), truth.sum().item<double>()};
  }
};

}  // namespace

std::unique_ptr<Task> make_multilabel(const nn::Checkpoint& about) { return std::make_unique<Multilabel>(about); }

}  // namespace tarn::training
