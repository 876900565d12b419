#pragma once

#include <tarn/core/random.hpp>
#include <tarn/data/loader.hpp>
#include <tarn/data/open.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// What training needs in order to go on as if it had not stopped.
struct TrainingState {
  TensorMap optimizer;  ///< Its `state_dict`.
  Index step = 0;       ///< Steps done, through all epochs: the position of the schedule and of the loader.
  RandomState random{};
  std::string notes{};  ///< For the training program's own use.
  TensorMap tensors{};  ///< The same.
};

/// All that prediction needs, in one safetensors file. Without `training`, its tensors are exactly the model's
/// state_dict, so PyTorch can load it. docs/checkpoints.md has the format.
struct Checkpoint {
  /// Replaces the file only once the new one is whole and on the disk.
  void save(const std::filesystem::path& path) const;
  /// Reads a file. Throws, naming it, unless it is a whole checkpoint.
  static Checkpoint load(const std::filesystem::path& path);
  /// The same from bytes in memory. Errors name `source`.
  static Checkpoint parse(std::string_view bytes, std::string_view source = "checkpoint");

  /// The model with its weights, in eval mode.
  std::unique_ptr<Layer> build() const;
  /// A batch of the model's outputs in the units of the targets.
  Tensor in_target_units(const Tensor& output) const;
  /// Options with which `data::open` gives this model its inputs and its targets.
  data::OpenOptions open_options() const;

  std::string model;  ///< As JSON, or empty for a model that was written in C++.
  TensorMap weights;
  std::vector<std::string> classes;  ///< The outputs' names: of classes, of tags or of measurements.
  Shape input_shape;                 ///< Of one example.
  data::Normalization normalization{};
  std::vector<std::string> columns{};  ///< The inputs' names, if they came from a CSV file with a header.
  std::optional<TrainingState> training{};
  Index batch_size = 0;               ///< That of training, which is known to fit in memory; 0 if it is not known.
  std::vector<std::string> labels{};  ///< The classes as the training data spelt them, if they were given other names.
  data::Conventions conventions{};    ///< How that data was read.
  /// If there is an `OnnxModel::outline` here, the model is a Sequential of that graph and then the JSON model.
  std::string onnx{};
  std::vector<Shape> more_input_shapes{};  ///< As `input_shape`, for the inputs after the first.
  bool mirror = false;  ///< Predictions are the mean of the logits for a picture and for its mirror image.
  data::Task task = data::Task::automatic;  ///< Without one, a model with `classes` classifies.
  /// A regression model gives (value - mean) / std, which a Predictor and an exported file undo.
  data::Normalization target_normalization{};
  std::vector<double> thresholds{};  ///< For each tag, the probability from which it is given. By default it is 0.5.
};

}  // namespace tarn::nn
