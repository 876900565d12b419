// The commands of `tarn`.
#pragma once

#include <tarn/core/file.hpp>
#include <tarn/tarn.hpp>

#include "../onnx/classifier.hpp"

namespace tarn::command {

/// The flags that say how to read data, by their names. A run keeps them in its notes.
struct DataFlags {
  /// These options, changed as the flags say.
  data::OpenOptions applied_to(data::OpenOptions options) const;

  Metadata given;
};

/// How inputs are to be normalised, as it was typed.
struct NormalizationFlags {
  bool is_given() const { return !name.empty() || !values.mean.empty(); }

  std::string name;            ///< Of a usual way.
  data::Normalization values;  ///< Or else these.
};

struct TrainFlags {
  std::string data, model, features, weights, out;
  DataFlags reading;
  std::vector<Index> shape;
  NormalizationFlags normalization;
  std::optional<double> width;
  bool resume = false;
  nn::TrialOptions trials;
  std::vector<std::string> arguments;  ///< As they were typed, with which trials are resumed.
  /// What the other flags do to the options: to fresh ones, or to those of the run that is resumed.
  std::vector<std::function<void(nn::FitOptions&)>> settings;
};

struct UseFlags {
  std::string checkpoint, data, sheet, outputs, out, format = "table";
  std::vector<std::string> inputs, classes;
  DataFlags reading;
  std::vector<Index> shape;
  NormalizationFlags normalization;
  Index passes = 1, top = 3, batch_size = 0;
  bool overwrite = false, any_size = false;
};

/// From the words after `tarn`.
TrainFlags parse_train_flags(const std::vector<std::string>& arguments);

void train(const TrainFlags& flags);
/// A single run.
nn::FitResult train_once(const TrainFlags& flags);
void compare(const UseFlags& flags);
void eval(const UseFlags& flags);
void predict(const UseFlags& flags);
void inspect(const UseFlags& flags);
void explore(const UseFlags& flags);
void summary(const UseFlags& flags);
void summarize_onnx(const UseFlags& flags);
void export_run(const UseFlags& flags);
/// The flash, RAM and multiply-adds of its C file, or why it has none.
void print_costs(const nn::Predictor& stored, const Shape& shape);

/// As a line.
void print_classes(const nn::Checkpoint& about);

/// A JSON model's text. A device may never end, so at most a gigabyte is read.
inline std::string read_json_file(const std::string& file) { return core::read_file(file, std::size_t{1} << 30); }

/// The model in a checkpoint, or the best one of a run's folder. Throws unless its outputs have names.
nn::Predictor open_model(const std::filesystem::path& run);

/// The examples that a model is measured on.
struct Split {
  data::Part scored;
  const char* kind;         ///< What to call them, before the metric.
  data::Part trained_on{};  ///< The others, if they are known to be the model's training examples.
};

/// The --group that a run was trained with, if `path` is its data.
std::string group_of_run(const std::filesystem::path& run, const std::filesystem::path& path);

/// The test part, or else the validation part, or else all.
Split split_for(const data::Source& source);
/// The same, but if the data at `path` is what the run was trained on, the examples that it held out.
Split split_for(const data::Source& source, const std::filesystem::path& path, const std::filesystem::path& run);

using onnx::is_onnx;

/// What pixels need. Throws, asking for a flag, unless the file says it.
data::Normalization pixel_normalization(const onnx::Classifier& classifier);

/// Pixels go from 0 to 255, whichever way they are stored.
bool has_pixels(const data::Source& source, const data::Part& part);

/// As a line, if there is one.
void print_normalization(std::ostream& out, const data::Normalization& normalization);

/// What the flags ask for, in the data's own units. Nothing if there are none, or if it is to be measured.
std::optional<data::Normalization> given_normalization(const NormalizationFlags& flags, bool for_pixels);

}  // namespace tarn::command
