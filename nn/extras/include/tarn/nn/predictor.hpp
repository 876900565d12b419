#pragma once

#include <tarn/data/open.hpp>
#include <tarn/nn/borrowed.hpp>
#include <tarn/nn/checkpoint.hpp>
#include <tarn/nn/compile.hpp>

namespace tarn::nn {

/// A loss or a metric of some examples: one number, or several of which the mean is taken.
using Measure = std::function<Tensor(const Tensor& output, const Tensor& target)>;

/// What is reported beside the loss. Its measure gets the outputs and targets of all examples at once.
struct Metric {
  std::string name{};
  Measure measure{};
  bool higher_is_better = true;
  bool is_mean = false;  ///< It is a mean over examples, so it may get a batch at a time, and no outputs are kept.
};

/// An example that was given the wrong class.
struct Mistake {
  Index example, truth, guess;
  double confidence;
};

/// How a model did on some data. A loss of your own is a mean over the batches, weighted by their sizes.
struct Scores {
  /// The share of the guesses of one class that were right, and of its examples that were found. NaN if there are none.
  double precision(Index label) const;
  /// See `precision`.
  double recall(Index label) const;
  /// The mean over the classes that have examples, which is also called balanced accuracy.
  double mean_recall() const;

  Index examples = 0;
  double loss = 0;
  std::optional<double> metric{};  ///< By default the accuracy, if the targets are class numbers.
  /// Counts of examples, or of pixels, by true class and then by guess. Empty unless the targets are class numbers.
  std::vector<std::map<Index, Index>> confusion{};
  std::vector<Index> guesses{}, truths{};  ///< The sums of its columns and of its rows.
  std::vector<Mistake> mistakes{};         ///< The 24 surest, if each example has one class.
};

/// Runs a trained model on inputs in the data's own units. The model is in eval mode during each call, and then gets
/// its modes back. Random layers draw from a stream of their own, so results are repeatable. It throws if the model has
/// ended.
class Predictor {
 public:
  /// From a checkpoint with a JSON model, or from a run's folder, which stands for its best one.
  explicit Predictor(const std::filesystem::path& run);
  /// The same for a model written in C++, into which it loads the weights. It calls `pin_weights`.
  Predictor(Layer& model, const std::filesystem::path& run);
  /// For a model with whatever weights it has at each call. It takes the normalisation and the classes from `about`.
  Predictor(Layer& model, Checkpoint about);

  /// From now on it throws unless the model has the weights that it has now, as after another run is loaded into it.
  void pin_weights();

  /// The outputs for a batch. For a classifier those are logits.
  Tensor operator()(const Tensor& inputs) const;

  /// Takes a batch's first position, its outputs, and its targets if it has any.
  using Consumer = std::function<void(Index first, const Tensor& outputs, const Tensor& targets)>;
  /// Goes through the examples a batch at a time. Throws, naming the example, if the model gives NaN for one.
  void each_batch(const data::Part& part, const Consumer& consume) const;
  /// Measures the loss and the metric, and warns if one is NaN.
  Scores score(const data::Part& part) const;
  Scores score(const data::Dataset& examples) const;

  /// The model, with its weights.
  Layer& model() const { return *model_; }
  /// The classes, the input's shape, the normalisation and so on.
  const Checkpoint& about() const { return about_; }

  Index passes = 1;      ///< Average so many, which helps fractional pooling. Logits are averaged as probabilities.
  Index batch_size = 0;  ///< 0 is as in training, up to 64.
  Measure loss{};        ///< By default cross-entropy for class numbers, and mean squared error for other targets.
  Metric metric{};
  bool any_size = false;  ///< Take inputs of other sizes than in training, which suits a fully convolutional model.
  /// Runs in the model's place. It is set for a model that was built from a checkpoint's JSON; to speed up your own,
  /// write `compiled.emplace(model)`.
  std::optional<Compiled> compiled{};

 private:
  struct Pin;

  void evaluate(core::Callback<> work) const;
  void check_shape(const Tensor& inputs) const;
  Tensor outputs_for(const Tensor& normalized) const;

  Checkpoint about_;
  std::shared_ptr<Layer> built_;  // If the model is its own.
  detail::Borrowed<Layer> model_;
  std::shared_ptr<Pin> pinned_;
};

}  // namespace tarn::nn

namespace tarn {

/// Text from a file as it is safe to print. Characters that would break a line or steer a terminal are spelt out as in
/// `\u001b`, and bytes that are not UTF-8 become U+FFFD. Those in `kept` stay.
std::string printable(const std::string& name, std::string_view kept = "");

}  // namespace tarn
