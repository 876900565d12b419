// The commands of `tarn`. They use only what any program can.
#pragma once

#include <tarn/tarn.hpp>

namespace tarn::command {

/// The flags that say how to read data, by their names. A run keeps them in its notes.
struct DataFlags {
  /// These options, changed as the flags say.
  data::OpenOptions applied_to(data::OpenOptions options) const;

  Metadata given;
};

struct TrainFlags {
  std::string data, model, weights, out;
  DataFlags reading;
  std::vector<Index> shape;
  data::Normalization normalization;  ///< As it was typed.
  bool resume = false;
  /// What the other flags do to the options: to fresh ones, or to those of the run that is resumed.
  std::vector<std::function<void(nn::FitOptions&)>> settings;
};

struct UseFlags {
  std::string checkpoint, sheet, format = "table";
  std::vector<std::string> inputs;
  DataFlags reading;
  std::vector<Index> shape;
  data::Normalization normalization;
  Index passes = 1, top = 3, batch_size = 0;
};

void train(const TrainFlags& flags);
void eval(const UseFlags& flags);
void predict(const UseFlags& flags);
void inspect(const UseFlags& flags);
void summary(const UseFlags& flags);
void summarize_onnx(const UseFlags& flags);
void export_run(const UseFlags& flags);

/// As a line.
void print_classes(const nn::Checkpoint& about);

/// Up to `most` bytes of a file.
std::string text_of(const std::filesystem::path& file, std::size_t most = std::size_t{1} << 30);

/// The classifier in a checkpoint, or the best one of a run's folder.
nn::Predictor open_classifier(const std::filesystem::path& run);

/// By its name.
bool is_onnx(const std::string& path);

/// The model of an .onnx file, for examples with their channels first, and without a last softmax.
struct OnnxClassifier {
  /// An empty shape stands for the model's own.
  OnnxClassifier(const std::string& path, const Shape& shape);
  /// Numbers the classes, unless the file names them.
  void name_outputs();
  /// What such a model is likely to have been trained with, if that can be told.
  std::optional<data::Normalization> usual_normalization(const data::Source& source, const data::Part& part) const;

  nn::OnnxModel model;
  nn::Checkpoint about;  ///< The input's shape, and what `export` has put into the file.
  bool normalizes_itself = false;
};

/// As a line, if there is one.
void print_normalization(std::ostream& out, const data::Normalization& normalization);

/// --mean and --std in the data's own units, if they were given.
std::optional<data::Normalization> given_normalization(data::Normalization flags, const data::Source& source,
                                                       const data::Part& part);

}  // namespace tarn::command
