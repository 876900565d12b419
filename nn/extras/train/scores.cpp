// The part of a Predictor that measures it on labelled data.
#include <tarn/nn/predictor.hpp>

#include "measures.hpp"
#include "metric_accumulator.hpp"
#include "wording.hpp"

namespace tarn::nn {
namespace {

void add_loss(const Measure& own, const training::Task& task, const TensorList& outputs, const TensorList& targets,
              training::Mean& mean) {
  if (own) {
    const Tensor loss = training::measured("loss", own, outputs, targets);
    return mean.add(loss.item<double>(), static_cast<double>(outputs[0].size(0)));
  }
  training::check_default_loss_suits(outputs, targets);
  task.check_suits(outputs[0], targets[0]);
  const auto [loss, weight] = task.loss(outputs[0], targets[0]);
  if (weight > 0) mean.add(loss.item<double>(), weight);
}

double right_guesses(const Scores& scores, Index label) {
  check(label >= 0 && label < std::ssize(scores.confusion), "Scores: there is no class ", label, " among ",
        scores.confusion.size());
  const std::map<Index, Index>& row = scores.confusion.data()[label];
  return static_cast<double>(row.contains(label) ? row.at(label) : 0);
}

}  // namespace

double Scores::precision(Index label) const {
  const double right = right_guesses(*this, label);
  return right / static_cast<double>(guesses.data()[label]);
}

double Scores::recall(Index label) const {
  const double right = right_guesses(*this, label);
  return right / static_cast<double>(truths.data()[label]);
}

double Scores::mean_recall() const {
  double sum = 0;
  for (Index label = 0; label < std::ssize(truths); ++label) sum += truths.data()[label] > 0 ? recall(label) : 0;
  return sum / static_cast<double>(std::ssize(truths) - std::count(truths.begin(), truths.end(), 0));
}

Scores Predictor::score(const data::Dataset& examples) const {
  return score(data::Part{training::borrowed(&examples), {}});
}

Scores Predictor::score(const data::Part& part) const {
  check(part.size() > 0, "Predictor: there are no examples to score");
  Scores scores{.examples = part.size()};
  training::Mean mean_loss;
  training::MetricAccumulator accumulator(metric, scores.examples);
  const Measure of_probabilities = [](const Tensor& y, const Tensor& labels) { return nll_loss(y, labels); };
  const Measure& own_loss = !loss && has_log_probabilities() ? of_probabilities : loss;
  std::unique_ptr<training::Task> task;
  run(part, [&](Index first, const TensorList& outputs, const TensorList& targets) {
    // Of a model with a lone logit, only `about` shows that it classifies.
    const bool has_lone_logit = about_.classes.size() == 2 && training::is_lone_logit(outputs[0]);
    if (!task) task = training::Task::of(about_, has_lone_logit || training::is_classification(outputs, targets));
    add_loss(own_loss, *task, outputs, targets, mean_loss);
    if (metric.measure) accumulator.add(*task, outputs, targets);
    if (targets.empty()) return;
    if (!metric.measure) std::ranges::move(task->sums(outputs[0], targets[0]), std::back_inserter(scores.sums));
    task->note(first, outputs[0], targets[0], scores);
  });
  scores.loss = mean_loss.value();
  training::warn_if_nan(scores.loss, "the loss", scores.examples);
  if (metric.measure) {
    scores.metric = accumulator.value(*task);
    training::warn_if_nan(*scores.metric, text("the metric '", metric.name, "'"), scores.examples);
  } else if (!scores.sums.empty()) {
    scores.metric = task->metric(training::total_of(scores.sums));
    if (scores_in_depth) scores.interval = task->interval(training::by_group(scores.sums, part.groups));
  }
  if (scores_in_depth) task->judge(scores);
  return scores;
}

}  // namespace tarn::nn
