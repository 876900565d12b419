// Measurements. The model gives them in standard deviations from their mean, so that any units suit one rate, and each
// counts the same in the loss. What reaches this file is in the data's units again.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include "../train/report.hpp"
#include "../train/wording.hpp"

namespace tarn::training {
namespace {

class Regression : public RowTask {
 public:
  using RowTask::RowTask;

  Strings summary(const data::Dataset& examples) const override {
    const Tensor targets = targets_of(examples);
    Strings cells;
    for (Index k = 0; k < targets.size(1); ++k) {
      const Tensor column = targets.select(1, k);
      cells.push_back(significant(column.min().item<double>()) + " to " + significant(column.max().item<double>()));
    }
    return cells;
  }

  std::string default_model(const ModelOutline& wanted) const override {
    return wanted.input.size() == 1 ? perceptron_for(wanted, 0.1) : regressor_for(wanted);
  }

  void choose_recipe(nn::FitOptions& options, const DataOutline& data) const override {
    choose_for_rows(options, data, 20'000);
  }

  data::Normalization target_normalization(const data::Dataset& examples) const override {
    return data::Normalization::of(data::TensorDataset(targets_of(examples)));
  }

  std::pair<Tensor, double> loss(const Tensor& output, const Tensor& target) const override {
    const Tensor errors = data::Normalization{{}, about_.target_normalization.std}(errors_of(output, target));
    return {(errors * errors).mean(), output.size(0)};
  }
  std::string loss_in_words(double) const override { return "mean squared error, in standard deviations"; }

  std::string metric_name() const override { return "rmse"; }
  bool higher_is_better() const override { return false; }
  std::vector<Row> sums(const Tensor& output, const Tensor& target) const override {
    const Tensor errors = errors_of(output.to(float64), target);
    return rows_of({(errors * errors).sum(1), full({errors.size(0)}, errors.size(1))});
  }
  double metric(const Row& sums) const override { return std::sqrt(sums[0] / sums[1]); }

  void judge(nn::Scores& scores) const override {
    const Tensor truth = as_rows(scores.targets, scores).to(float64);
    const Tensor errors = as_rows(scores.outputs, scores) - truth, deviations = truth - truth.mean(0, true);
    scores.more["mean_absolute_error"] = abs(errors).mean().item<double>();
    scores.more["r2"] = (1 - (errors * errors).sum(0) / (deviations * deviations).sum(0)).mean().item<double>();
  }

  Figures figures(const nn::Scores& scores) const override {
    const Tensor guessed = as_rows(scores.outputs, scores).to(float64),
                 truth = as_rows(scores.targets, scores).to(float64);
    const Tensor means = truth.mean(0, true).expand(truth.shape());
    Figures table{{"rmse", "mean error", "rmse of the mean", "target"}};
    for (Index k = 0; k < truth.size(1); ++k) {
      const Tensor column = truth.select(1, k), errors = guessed.select(1, k) - column;
      table.rows.push_back(
          {name_of(k), {rms(errors), abs(errors).mean().item<double>(), rms(means.select(1, k) - column)}});
    }
    table.note = "guessing the mean gives rmse " + significant(rms(means - truth));
    return table;
  }

  std::string sections(const Report& report) const override {
    const Tensor guessed = as_rows(report.scores.outputs, report.scores),
                 truth = as_rows(report.scores.targets, report.scores);
    std::string html = "<h2>Predicted against true</h2><div class=charts>";
    for (Index k = 0; k < std::min<Index>(outputs(), 12); ++k)
      html += scatter(name_of(k), truth.select(1, k), guessed.select(1, k));
    html += "</div>" + table_html("By target", figures(report.scores));

    const Tensor misses = abs(data::Normalization{{}, about_.target_normalization.std}(guessed - truth)).amax(1);
    std::string worst;
    for (const Index i : topk(misses, std::min<Index>(misses.numel(), 12)).indices.to_vector<Index>()) {
      worst += figure(report, i,
                      "true <b>" + escaped(answer(truth[i], 0).words) + "</b><br>predicted <b>" +
                          escaped(answer(guessed[i], 0).words) + "</b>");
    }
    return html + "<h2>Largest errors</h2><div class=mistakes>" + worst + "</div>";
  }

  std::string outputs_in_words() const override { return "values in the data's own units"; }
  Strings answer_columns() const override { return about_.classes; }
  Answer answer(const Tensor& values, Index) const override {
    Answer answer{.rows = {json::array()}};
    for (Index k = 0; k < outputs(); ++k) {
      const json value = short_number(values.at<double>({k}));
      answer.words += text("  ", name_of(k), ' ', significant(value));
      answer.fields["values"][name_of(k)] = value;
      answer.rows[0].push_back(value);
    }
    return answer;
  }

 private:
  static double rms(const Tensor& errors) { return std::sqrt((errors * errors).mean().item<double>()); }

  static Tensor errors_of(const Tensor& output, const Tensor& target) {
    return output - target.reshape(output.shape()).to(output.dtype());
  }

  // Of up to 1,000 examples, with the line on which a perfect model's would lie.
  static std::string scatter(const std::string& name, const Tensor& truth, const Tensor& guessed) {
    const auto least = truth.min().item<double>(), greatest = truth.max().item<double>();
    Series dots{.colour = blue, .is_line = false};
    for (Index i = 0; i < truth.numel(); i += core::ceil_div(truth.numel(), 1000))
      dots.points.emplace_back(truth.at<double>({i}), guessed.at<double>({i}));
    return chart("predicted " + escaped(name), {dots, {"exact", orange, {{least, least}, {greatest, greatest}}}},
                 {.across = "true"});
  }
};

}  // namespace

std::unique_ptr<Task> make_regression(const nn::Checkpoint& about) { return std::make_unique<Regression>(about); }

}  // namespace tarn::training
