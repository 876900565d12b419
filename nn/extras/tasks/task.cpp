#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>

#include <cmath>

#include "../readers/labelled.hpp"
#include "../train/measures.hpp"
#include "../train/wording.hpp"
#include "classification.hpp"

namespace tarn::training {

std::unique_ptr<Task> Task::of(const nn::Checkpoint& about, bool classifies) {
  if (about.task == data::Task::regress) return make_regression(about);
  if (about.task == data::Task::multilabel) return make_multilabel(about);
  if (about.task == data::Task::segment) return make_segmentation(about);
  if (classifies) return std::make_unique<Classification>(about);
  return std::make_unique<Task>(about);
}

void Task::check_suits(const Tensor& output, const Tensor& target) const {
  const std::string given = shapes_in_words(output, target);
  check(is_floating(target.dtype()), given,
        "; class numbers need a logit for each class, and for anything else give floating targets or a `loss`");
  check(!is_classification(output, target.to(int64)), given, "; if the targets are class numbers, make them int64");
  check(output.numel() == target.numel(), given);
}

std::pair<Tensor, double> Task::loss(const Tensor& output, const Tensor& target) const {
  return {regression_loss(output, target), output.size(0)};
}

std::pair<double, double> Task::interval(const std::vector<Row>& rows) const {
  const auto [low, high] = bootstrap(rows, [&](const Row& total) { return metric(total); });
  // No resample of a perfect score has a mistake, but more data would.
  const auto count = static_cast<double>(rows.size());
  return low == 1 && higher_is_better() ? wilson(count, count) : std::pair(low, high);
}

void Task::check_threshold(const nn::FitOptions& options) const {
  check(!options.threshold && !options.positive,
        "fit: `threshold` and `positive` need one class, or tags, for each example");
}

std::vector<Row> Task::rows_of(const std::vector<Tensor>& columns) {
  std::vector<Row> rows(static_cast<std::size_t>(columns[0].numel()));
  for (const Tensor& column : columns) {
    const std::vector<double> values = column.to_vector<double>();
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(values[i]);
  }
  return rows;
}

std::string Figures::cell(const Line& line, std::size_t column) const {
  const double value = line.values[column];
  if (std::isnan(value)) return "-";
  const std::string& heading = headings[column];
  if (heading == "examples" || heading == "pixels") return fixed(value, 0);
  return heading == "accuracy" ? percent(value) : headings.back() == "target" ? significant(value) : fixed(value, 4);
}

Strings RowTask::each_prediction(const nn::Scores& scores, const std::function<void(const json&)>& visit) const {
  const std::vector<float> said = values(as_rows(scores.outputs, scores)).to_vector<float>();
  for (Index i = 0; i < scores.examples; ++i) {
    json cells = json::array();
    for (Index at = i * outputs(); at < (i + 1) * outputs(); ++at)
      cells.insert(cells.end(), {short_number(scores.targets.data()[at]), short_number(said.data()[at])});
    visit(cells);
  }
  Strings columns;
  for (const std::string& name : about_.classes) columns.insert(columns.end(), {"true " + name, name});
  return columns;
}

json short_number(double value) { return json::parse(text(std::setprecision(7), value), nullptr, false); }

nn::Checkpoint about_model_for(const data::Source& source) {
  nn::Checkpoint about;
  about.task = source.task;
  about.classes = source.classes;
  return about;
}

void RowTask::check_suits(const Tensor& output, const Tensor& target) const {
  check(output.dim() == 2 && target.dim() <= 2 && output.numel() == target.numel(), shapes_in_words(output, target),
        "; this `task` needs a row of targets, and an output for each");
}

void Task::keep(const Tensor& output, const Tensor& target, nn::Scores& scores) {
  std::ranges::copy(output.to_vector<float>(), std::back_inserter(scores.outputs));
  std::ranges::copy(target.to_vector<float>(), std::back_inserter(scores.targets));
}

Tensor RowTask::targets_of(const data::Dataset& examples) {
  if (const auto* known = dynamic_cast<const data::Labelled*>(&examples)) return known->targets.to(float64);
  const RandomScope own({});
  std::vector<Tensor> rows;
  for (Index i = 0; i < examples.size(); ++i) rows.push_back(examples.get(i).target.detach().reshape({-1}));
  return stack(rows).to(float64);
}

Tensor Task::as_rows(const std::vector<float>& values, const nn::Scores& scores) {
  return from_vector(values, {scores.examples, std::ssize(values) / scores.examples});
}

void RowTask::choose_for_rows(nn::FitOptions& o, const DataOutline& data, Index steps) {
  const auto count = static_cast<double>(data.training);
  if (data.validation == 0 && data.training >= 100)
    unless_set(o.validation, std::min(count < 2000 ? 0.15 : 0.1, 10'000 / count));
  const double held = data.validation > 0 ? static_cast<double>(data.validation) : o.validation.value_or(0) * count;
  unless_set(o.keep_best, held >= 20);
  if (data.input.size() != 1 || o.freeze) return;
  const Index batch_size = o.batch_size.value_or(data.training < 500 ? 16 : data.training < 2000 ? 32 : 64);
  const Index epochs = std::clamp<Index>(steps / core::ceil_div(data.training, batch_size), 5, 150);
  unless_set(o.epochs, o.thorough ? 5 * epochs : epochs);
}

double rounded_probability(double probability) { return std::round(probability * 1e6) / 1e6; }

}  // namespace tarn::training
