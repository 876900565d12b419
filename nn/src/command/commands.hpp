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
  bool resume = false;
  /// What the other flags do to the options: to fresh ones, or to those of the run that is resumed.
  std::vector<std::function<void(nn::FitOptions&)>> settings;
};

struct UseFlags {
  std::string checkpoint, sheet, format = "table";
  std::vector<std::string> inputs;
  DataFlags reading;
  std::vector<Index> shape;
  Index passes = 1, top = 3, batch_size = 0;
};

void train(const TrainFlags& flags);
void eval(const UseFlags& flags);
void predict(const UseFlags& flags);
void inspect(const UseFlags& flags);
void summary(const UseFlags& flags);

/// Up to `most` bytes of a file.
std::string text_of(const std::filesystem::path& file, std::size_t most = std::size_t{1} << 30);

/// The classifier in a checkpoint, or the best one of a run's folder.
nn::Predictor open_classifier(const std::filesystem::path& run);

}  // namespace tarn::command
