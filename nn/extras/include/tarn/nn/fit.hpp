// The trainer. docs/training.md shows it at work.
#pragma once

#include <tarn/data/augment.hpp>
#include <tarn/nn/predictor.hpp>
#include <tarn/optim/schedules.hpp>

namespace tarn::nn {

/// An epoch's line of metrics.jsonl: `epoch`, `step`, `lr`, and `train_` and `validation_` before `loss` and the
/// metric.
using Metrics = std::map<std::string, double>;

/// What `on_epoch` gets, after validation and before the epoch is saved. If it changes the weights, they are validated
/// again, and the epoch is judged and saved with them.
struct Epoch {
  Index number;  ///< From 1.
  const Metrics& metrics;
  optim::Optimizer& optimizer;
  bool is_last;  ///< Set it to stop early.
};

/// How rare classes are made to count: not at all, by weights in the loss, or by drawing them more often.
enum class Balance { none, weights, sampling };

/// One of the parts that cross-validation cuts the training data into.
struct Fold {
  Index number, count;     ///< The number counts from 1.
  std::uint64_t seed = 0;  ///< Of the cut.
};

/// For `fit`. What is left unset of the recipe is chosen from the data's shape and size, or taken from a resumed run.
struct FitOptions {
  // The recipe, which a run stores.

  std::optional<Index> epochs{}, batch_size{};
  std::optional<std::string> method{};  ///< adamw, muon, adam, sgd, rmsprop or adadelta. The rate rises and then falls.
  std::optional<double> lr{};           ///< The schedule's peak.
  std::optional<double> weight_decay{}, label_smoothing{};
  std::optional<data::Augmentation> augmentation{};  ///< `data::Augmentation()` is none.
  std::optional<Balance> balance{};
  std::optional<double> validation{};   ///< The share to hold out, unless there is validation data.
  std::optional<bool> keep_best{};      ///< End with the epoch that was best in validation, and not with the last.
  std::optional<std::uint64_t> seed{};  ///< Of the split, the order and all draws. By default it follows `manual_seed`.
  bool thorough = false;                ///< Train for several times the epochs that would be chosen.
  /// Train only the last layer of a Sequential. The others run once on each example, so there is no augmentation.
  bool freeze = false;
  /// So many first layers of a Sequential stay as they are, in their batch statistics too.
  std::optional<Index> frozen_layers{};
  /// Train on smaller pictures at first, which is quicker. The model must take any size, as one with global pooling
  /// does.
  std::optional<bool> progressive{};
  /// If the augmentation flips, score and predict with the mean of the logits for a picture and its mirror image.
  std::optional<bool> mirror{};
  /// Train for as many epochs as fit in this time, by timing a few steps that are then undone. The run stores the
  /// epochs.
  std::optional<double> minutes{};
  bool pretrained = false;     ///< The model has learnt already, so choose a short and gentle recipe.
  std::optional<Fold> fold{};  ///< Test on this fold of the training data, and not on any test data.
  /// At the end, choose a threshold on the validation part, for a goal of `choose_threshold`. Resuming may change it.
  std::optional<std::string> threshold{};
  std::optional<std::string> positive{};  ///< The class that gets it. Of two, that is by default the second.

  // The data. Datasets must outlive the call.

  /// It brings a loss, a metric, a recipe and a report. By default it is that of the `data::Source`.
  data::Task task = data::Task::automatic;
  const data::Dataset* validation_data = nullptr;
  const data::Dataset* test_data = nullptr;  ///< Scored once, at the end.
  std::vector<std::string> classes{};        ///< The outputs' names, in their order.
  data::Normalization normalization{};       ///< For all inputs. The checkpoints keep it, and a Predictor applies it.
  bool normalize = false;                    ///< Measure that on the training data.
  data::Transform transform{};               ///< For training batches, after the augmentation.
  /// Makes a training batch of examples that differ in size. Without it, those of one size share their batches.
  data::Collate collate{};
  std::vector<Index> groups{};  ///< For each training example, as in `data::Part`.

  // Parts of your own. To resume, give the same again.

  /// By default the task's. Without one, cross-entropy for class numbers, and mean squared error for other targets.
  Measure loss{};
  /// It decides the best epoch. By default the task's metric does, or else the loss. It gets no auxiliary outputs.
  Metric metric{};
  optim::Optimizer* optimizer = nullptr;  ///< In place of `method`. Its rate is left alone, unless there is a schedule.
  /// Makes a schedule that moves with each step, given the number of steps in all.
  std::function<optim::Schedule(optim::Optimizer&, Index steps)> schedule{};
  /// Runs between `backward` and the optimiser's step, so it may clip the gradients. Steps count from 1.
  std::function<void(Index step, double loss)> on_step{};
  std::function<void(Epoch&)> on_epoch{};

  // The run.

  std::filesystem::path out{};  ///< The folder for checkpoints, scores and the report. Without one, nothing is saved.
  bool resume = false;          ///< Go on with the run in `out`, if there is one.
  bool overwrite = false;       ///< Replace it, once the new run has saved an epoch.
  bool numbered = false;        ///< Make a new run-N inside `out`, or resume the latest.
  std::string model_json{};     ///< The model as JSON, with which its checkpoints need no C++ to be opened.
  std::string model_onnx{};     ///< As `Checkpoint::onnx`. With it, the recipe is chosen for fine-tuning.
  Metadata notes{};             ///< Kept with the recipe. The note `data` names the data in messages.
  bool quiet = false;           ///< Print nothing but warnings.
  bool profile = false;         ///< Print the time that each op took.
  bool compile = true;          ///< Run the model through `nn::compile`.
};

/// What `fit` gives.
struct FitResult {
  std::vector<Metrics> history;
  std::optional<Scores> validation, test;  ///< Of the model as `fit` leaves it.
  Predictor predictor;                     ///< For that model, pinned to those weights.
  std::filesystem::path folder;
  /// The names of up to 24 training examples whose label is probably wrong, from the likeliest on.
  std::vector<std::string> doubtful{};
  std::string metric{};  ///< The name of the scores' metric.
};

/// What `fit` throws once it has saved a run that Ctrl-C, SIGTERM, SIGHUP or a closed pipe asked to stop.
struct Stopped : Error {
  Stopped(int by_signal, const std::filesystem::path& in_folder, bool was_saved);

  int signal;
  std::filesystem::path folder;
  bool saved;  ///< False if it was to overwrite a run, and had not made a step. The old run is then still there.
};

/// Trains a model, and leaves it in eval mode with the weights of its best epoch. Layers that are in eval mode while
/// the model is not, stay so throughout. Its `forward` gets all inputs of an example, and the loss all its outputs.
FitResult fit(const AnyModel& model, const data::Dataset& examples, const FitOptions& options = {});
/// The same on what `data::open` gives, with its parts and classes.
FitResult fit(const AnyModel& model, const data::Source& source, const FitOptions& options = {});

/// A JSON model for so many examples of this shape: a small CNN, or for plain features a small perceptron. `width`
/// multiplies the channels of its hidden layers.
std::string default_model(const Shape& input, Index outputs, Index examples, bool thorough = false, double width = 1);
/// The same for any data and its task: a U-Net for masks, and a log-mel front end for sounds.
std::string default_model(const data::Source& source, bool thorough = false, double width = 1);

/// What a run's folder holds for resuming.
struct SavedRun {
  /// Throws unless `fit` has saved a run there. `numbered` is as in the options.
  static SavedRun load(const std::filesystem::path& out, bool numbered = false);

  Checkpoint checkpoint;
  FitOptions options;  ///< Its recipe, notes and JSON model, and `out` and `resume` for going on.
};

}  // namespace tarn::nn
