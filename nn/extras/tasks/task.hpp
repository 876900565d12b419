// All that differs between learning classes, measurements, tags and masks. The trainer, the predictor, the report and
// the command ask a Task, and know of none in particular.
#pragma once

#include "../train/chance.hpp"
#include "../train/recipe.hpp"
#include "../train/stack.hpp"

namespace tarn::training {

using Strings = std::vector<std::string>;

struct Report;

/// Scores for each class, tag or measurement.
struct Figures {
  struct Line {
    std::string name;
    std::vector<double> values;  ///< NaN where there is none.
  };

  Strings headings;  ///< Of the values, and then of the names.
  std::vector<Line> rows{};
  std::string note{};

  /// A value in a column, ready to print.
  std::string cell(const Line& line, std::size_t column) const;
};

/// What a model says of one example, in the three formats of `predict`.
struct Answer {
  std::string words{};
  json fields = json::object();
  std::vector<json> rows{};  ///< Each is a list of cells.
  Strings more_lines{};      ///< Below the words.
};

/// This class itself stands for targets of which nothing is known. They get mean squared error, and no metric.
class Task {
 public:
  /// That of a model. `about` must outlive it. If that names no task, a model that `classifies` gets classification.
  static std::unique_ptr<Task> of(const nn::Checkpoint& about, bool classifies);
  static std::unique_ptr<Task> of(const nn::Checkpoint& about) { return of(about, !about.classes.empty()); }

  explicit Task(const nn::Checkpoint& about) : about_(about) {}
  virtual ~Task() = default;

  /// Whether the outputs are logits of which one wins.
  virtual bool has_classes() const { return false; }
  /// Whether there is an output for each place of the input.
  virtual bool is_dense() const { return false; }

  // Before training.

  /// For `inspect`: what the examples have of each output.
  virtual Strings summary(const data::Dataset& /*examples*/) const { return Strings(about_.classes.size()); }
  virtual std::string default_model(const ModelOutline& wanted) const { return classifier_for(wanted); }
  /// Sets what is unset and differs from the general rules.
  virtual void choose_recipe(nn::FitOptions& /*options*/, const DataOutline& /*data*/) const {}
  /// Throws unless a batch's output suits its target.
  virtual void check_suits(const Tensor& output, const Tensor& target) const;
  /// The units in which the model is to give its outputs.
  virtual data::Normalization target_normalization(const data::Dataset& /*examples*/) const { return {}; }

  // The loss and the metric.

  /// The mean over some examples, and what they count for beside others.
  virtual std::pair<Tensor, double> loss(const Tensor& output, const Tensor& target) const;
  /// What training makes small. The class weights may be undefined.
  virtual Tensor training_loss(const Tensor& output, const Tensor& target, double /*smoothing*/,
                               const Tensor& /*class_weights*/) const {
    return loss(output, target).first;
  }
  virtual std::string loss_in_words(double /*smoothing*/) const { return "mean squared error"; }
  /// Empty if there is none.
  virtual std::string metric_name() const { return ""; }
  virtual bool higher_is_better() const { return true; }
  /// For each example of a batch, a row of counts or sums,
  virtual std::vector<Row> sums(const Tensor& /*output*/, const Tensor& /*target*/) const { return {}; }
  /// and the metric that their total gives.
  virtual double metric(const Row& /*sums*/) const { return 0; }
  /// Adds a batch, whose first example is `first`, to the details of the scores.
  virtual void note(Index /*first*/, const Tensor& /*output*/, const Tensor& /*target*/, nn::Scores& /*scores*/) const {
  }
  /// Adds the further scores, once all examples are noted.
  virtual void judge(nn::Scores& /*scores*/) const {}
  /// The metric's 95% interval, from the sums of each example or group.
  virtual std::pair<double, double> interval(const std::vector<Row>& rows) const;
  /// Throws unless thresholds can be chosen as the options ask.
  virtual void check_threshold(const nn::FitOptions& options) const;
  /// Those that suit the validation part best, or reach the options' goal there. Most tasks have none.
  virtual std::vector<double> thresholds_for(const nn::Scores& /*validation*/,
                                             const nn::FitOptions& /*options*/) const {
    return {};
  }

  // After training.

  virtual Figures figures(const nn::Scores& /*scores*/) const { return {}; }
  /// As `curves_of` gives them.
  virtual json curves(const nn::Scores& /*scores*/) const { return json::object(); }
  /// Gives `visit` the cells of each example: its truth, and what the model said. Returns the cells' names.
  virtual Strings each_prediction(const nn::Scores& /*scores*/,
                                  const std::function<void(const json&)>& /*visit*/) const {
    return {};
  }
  /// The report's sections, as HTML.
  virtual std::string sections(const Report& /*report*/) const { return ""; }
  /// A batch of outputs with one for each name, where a lone logit stands for two classes.
  virtual Tensor logits(const Tensor& output) const { return output; }
  /// A batch of outputs as probabilities, if they are logits.
  virtual Tensor values(const Tensor& output) const { return output; }
  /// The same as what the targets are.
  virtual Tensor decide(const Tensor& output) const { return output; }
  virtual std::string outputs_in_words() const { return "logits"; }
  /// From one example's `values`, with up to `top` classes.
  virtual Answer answer(const Tensor& /*values*/, Index /*top*/) const { return {}; }
  /// The names of the cells in its rows.
  virtual Strings answer_columns() const { return {}; }

 protected:
  /// Keeps a batch in the scores,
  static void keep(const Tensor& output, const Tensor& target, nn::Scores& scores);
  /// and gives what was kept as a row for each example.
  static Tensor as_rows(const std::vector<float>& values, const nn::Scores& scores);
  /// Vectors with a value for each example, as a row for each.
  static std::vector<Row> rows_of(const std::vector<Tensor>& columns);
  std::string name_of(Index output) const { return output < outputs() ? about_.classes.data()[output] : text(output); }
  Index outputs() const { return std::ssize(about_.classes); }

  const nn::Checkpoint& about_;
};

/// The task and the names of the outputs of a model for this data.
nn::Checkpoint about_model_for(const data::Source& source);

std::unique_ptr<Task> make_regression(const nn::Checkpoint& about);
std::unique_ptr<Task> make_multilabel(const nn::Checkpoint& about);
std::unique_ptr<Task> make_segmentation(const nn::Checkpoint& about);

/// For tasks whose target is a row of numbers, with an output for each.
class RowTask : public Task {
 public:
  using Task::Task;
  void check_suits(const Tensor& output, const Tensor& target) const override;
  void note(Index, const Tensor& output, const Tensor& target, nn::Scores& scores) const override {
    keep(output, target, scores);
  }
  Strings each_prediction(const nn::Scores& scores, const std::function<void(const json&)>& visit) const override;

 protected:
  /// The targets of all examples, as float64 (N, outputs).
  static Tensor targets_of(const data::Dataset& examples);
  /// A perceptron soon learns a table by heart, so even a small validation part is worth having, and chooses the epoch.
  static void choose_for_rows(nn::FitOptions& options, const DataOutline& data, Index steps);
};

/// A float32 with no more digits than it has.
json short_number(double value);
/// A probability as `predict` gives it.
double rounded_probability(double probability);

}  // namespace tarn::training
