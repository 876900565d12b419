#pragma once

#include <tarn/data/open.hpp>
#include <tarn/nn/borrowed.hpp>
#include <tarn/nn/checkpoint.hpp>
#include <tarn/nn/compile.hpp>
#include <tarn/nn/frame.hpp>

namespace tarn::training {
class Tiling;
class WeightWatch;
}  // namespace tarn::training

namespace tarn::detail {

// Braces make a TensorList, but no Tensor, and an `auto` parameter takes none.
template <class F>
concept TakesOutputList = requires(F measure, Tensor t) {
  measure({t, t}, t);
};
template <class F>
concept TakesTargetList = requires(F measure, Tensor t) {
  measure(t, {t, t});
};

/// The list, or its only tensor.
template <bool whole>
const auto& list_or_tensor(const TensorList& list, const char* what) {
  if constexpr (whole) {
    return list;
  } else {
    check(list.size() == 1, "the loss or metric takes a Tensor where there are ", list.size(), ' ', what,
          "; let it take a TensorList");
    return list[0];
  }
}

}  // namespace tarn::detail

namespace tarn::nn {

/// Any module with a `forward`, which it borrows. `forward_of` says what that may take and give.
class AnyModel {
 public:
  template <std::derived_from<Module> M>
  AnyModel(M& model) : forward_(forward_of(model)), module_(model, has_ended) {}

  /// The outputs. Undefined ones at the end count as absent. Floating inputs get the dtype of the parameters.
  TensorList operator()(const TensorList& inputs) const;
  /// The model. Throws if it has ended.
  Module& module() const { return *module_; }
  /// The same if it is a Layer, and else null.
  Layer* layer() const { return dynamic_cast<Layer*>(&module()); }

 protected:
  Forward forward_;

 private:
  static constexpr const char* has_ended =
      "Predictor: its model has ended or was moved; keep the model for as long as the predictor, or make another with "
      "Predictor(model, old.about())";
  detail::Borrowed<Module> module_;
};

/// Such a model, run through `compile`.
struct CompiledModel : AnyModel {
  explicit CompiledModel(const AnyModel& model);
};

/// The mean of what a model gives for pictures and for their mirror images.
Tensor mirror_average(const AnyModel& model, const Tensor& pictures);

/// A loss or a metric of some examples: one number, or several of which the mean is taken.
class Measure {
 public:
  Measure() = default;
  /// From a function of the outputs and the targets. It takes each as a `const Tensor&` if there is just one, or as a
  /// `const TensorList&`.
  template <class F>
  Measure(F function) {
    constexpr bool lists_outputs = detail::TakesOutputList<F>, lists_targets = detail::TakesTargetList<F>;
    using Typed = std::function<Tensor(const std::conditional_t<lists_outputs, TensorList, Tensor>&,
                                       const std::conditional_t<lists_targets, TensorList, Tensor>&)>;
    static_assert(std::convertible_to<F, Typed>, "a loss or metric takes a Tensor or a tarn::TensorList, twice");
    Typed typed = std::move(function);
    if (!typed) return;
    of_lists_ = [typed = std::move(typed)](const TensorList& outputs, const TensorList& targets) {
      return typed(detail::list_or_tensor<lists_outputs>(outputs, "outputs"),
                   detail::list_or_tensor<lists_targets>(targets, "targets"));
    };
  }

  /// Calls the function.
  Tensor operator()(const TensorList& outputs, const TensorList& targets) const { return of_lists_(outputs, targets); }
  /// Whether there is one.
  explicit operator bool() const { return of_lists_ != nullptr; }

 private:
  std::function<Tensor(const TensorList&, const TensorList&)> of_lists_;
};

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
  std::optional<double> metric{};  ///< By default the task's: accuracy, rmse, F1 or Dice.
  /// Counts of examples, or of pixels, by true class and then by guess. Empty unless the targets are class numbers.
  std::vector<std::map<Index, Index>> confusion{};
  std::vector<Index> guesses{}, truths{};  ///< The sums of its columns and of its rows.
  std::vector<Mistake> mistakes{};         ///< The 24 surest, if each example has one class.
  /// Those of all examples, row after row, for the functions of metrics.hpp. Masks are not kept.
  std::vector<float> outputs{}, targets{};
  std::vector<std::vector<double>> sums{};  ///< What each example adds to the task's metric.
  /// Where the task's metric would lie on more such data, with 95% confidence.
  std::optional<std::pair<double, double>> interval{};
  /// Further scores by name: auc, average_precision, f1 and calibration_error, or mean_absolute_error and r2.
  std::map<std::string, double> more{};
};

/// What an .onnx file from elsewhere may not say of itself.
struct OnnxPredictorOptions {
  std::vector<std::string> classes{};                  ///< By default they are numbered.
  Shape shape{};                                       ///< Of one example, if the file leaves sizes free.
  std::optional<data::Normalization> normalization{};  ///< Of pixels from 0 to 255.
  std::optional<bool> gives_probabilities{};           ///< Or else logits.
  std::optional<Resizing> resizing{};
};

/// Runs a trained model on inputs in the data's own units. The model is in eval mode during each call, and then gets
/// its modes back. Random layers draw from a stream of their own, so results are repeatable. It throws if the model has
/// ended.
class Predictor {
 public:
  /// From a checkpoint with a JSON model, from a run's folder, which stands for its best one, or from a folder for
  /// `load_pretrained`; or from an .onnx file, which alone takes options.
  explicit Predictor(const std::filesystem::path& run, const OnnxPredictorOptions& options = {});
  /// The same for a model written in C++, into which it loads the weights. It calls `pin_weights`.
  Predictor(const AnyModel& model, const std::filesystem::path& run);
  /// For a model with whatever weights it has at each call. It takes the normalisation and the classes from `about`.
  Predictor(AnyModel model, Checkpoint about);

  /// From now on it throws unless the model has the weights that it has now, as after another run is loaded into it.
  void pin_weights();

  /// The output for a batch `x`, or `{a, b}`. That is logits, or for regression values in the data's units. Throws if
  /// the model gives several. One that was trained on tiles takes any size: masks are joined, and other outputs
  /// averaged.
  Tensor operator()(const TensorList& inputs) const;
  /// A batch of outputs as probabilities, with one for each class or tag. Measurements stay as they are.
  Tensor values(const Tensor& outputs) const;
  /// The output for a batch, as targets: class numbers, values, a bool for each tag by its threshold, or masks.
  Tensor decide(const TensorList& inputs) const;
  /// For such a model and one example, gives `consume` each tile's start and its output: a sound's labels over time.
  void each_tile(const Tensor& example,
                 const std::function<void(const Shape& start, const Tensor& output)>& consume) const;
  /// All outputs.
  TensorList run(const TensorList& inputs) const;

  /// The model's answer for a picture in memory: first what is chosen, and then by falling probability.
  std::vector<NamedValue> predict(const Frame& frame) const;
  /// The same for the bytes of a picture's or a sound's file.
  std::vector<NamedValue> predict(std::string_view file) const;
  /// Makes `batch` the input for one frame, with the pixels that training would have got of it. Once a thread has
  /// prepared a frame of this size into this tensor, it allocates nothing.
  void prepare(const Frame& frame, Tensor& batch) const;
  /// A batch of one, from the bytes of a file.
  Tensor prepare(std::string_view file) const;

  /// Takes a batch's first position, its outputs, and its targets if it has any.
  using Consumer = std::function<void(Index first, const Tensor& outputs, const Tensor& targets)>;
  /// Goes through the examples a batch at a time. Throws, naming the example, if the model gives NaN for one.
  void each_batch(const data::Part& part, const Consumer& consume) const;
  /// The same for any number of outputs and targets.
  void run(const data::Part& part,
           const std::function<void(Index first, const TensorList& outputs, const TensorList& targets)>& consume) const;
  /// Measures the loss and the metric, and warns if one is NaN.
  Scores score(const data::Part& part) const;
  Scores score(const data::Dataset& examples) const;

  /// The model, with its weights. Throws unless it is a Layer.
  Layer& model() const;
  /// The classes, the input's shape, the normalisation and so on.
  const Checkpoint& about() const { return about_; }

  Index passes = 1;      ///< Average so many, which helps fractional pooling. Logits are averaged as probabilities.
  Index batch_size = 0;  ///< 0 is as in training, up to 64.
  Measure loss{};        ///< By default as in `FitOptions`.
  Metric metric{};
  bool scores_in_depth = true;                     ///< `score` also works out the interval and the further scores.
  std::function<void(Index examples)> on_batch{};  ///< Is told of each batch of a part that is done, to show progress.
  bool any_size = false;  ///< Take inputs of other sizes than in training, which suits a fully convolutional model.
  /// Runs in the model's place. It is set for a model that was built from a checkpoint's JSON; to speed up your own,
  /// write `compiled.emplace(model)`.
  std::optional<CompiledModel> compiled{};

 private:
  // What a file holds.
  struct Stored {
    Checkpoint about;
    std::shared_ptr<Layer> model;
  };

  static Stored open(const std::filesystem::path& run, const OnnxPredictorOptions& options);
  explicit Predictor(Stored stored);
  bool has_log_probabilities() const;
  void evaluate(core::Callback<> work) const;
  void check_shapes(const TensorList& inputs) const;
  Index examples_at_a_time() const;
  TensorList averaged_passes(const TensorList& normalized) const;
  void run_tiles(const training::Tiling& tiling, const std::function<void(Index, const Tensor&)>& consume) const;
  Tensor by_tiles(const Tensor& normalized) const;
  TensorList outputs_for(const TensorList& normalized) const;

  Checkpoint about_;
  std::shared_ptr<Layer> built_;  // If the model is its own.
  AnyModel model_;
  std::shared_ptr<training::WeightWatch> pinned_;
};

}  // namespace tarn::nn

namespace tarn {

/// Text from a file as it is safe to print. Characters that would break a line or steer a terminal are spelt out as in
/// `\u001b`, and bytes that are not UTF-8 become U+FFFD. Those in `kept` stay.
std::string printable(const std::string& name, std::string_view kept = "");

}  // namespace tarn
