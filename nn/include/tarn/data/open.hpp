#pragma once

#include <tarn/data/dataset.hpp>

namespace tarn::data {

/// Where the channels of an array of examples are: after the example axis, last, or nowhere.
enum class Channels { automatic, first, last, none };

/// For `open`.
struct OpenOptions {
  /// CSV: the label column's name, or "first", "last" or "none". NPY: the path of the labels' .npy file.
  std::string label{};
  Channels channels = Channels::automatic;
  /// One example's shape. Images are resized to it, and flat rows are reshaped. By default it comes from the data.
  Shape shape{};
  /// A trained model's classes and CSV columns, to which the data's are matched by name.
  std::vector<std::string> classes{}, columns{};
  /// If false, labels are neither needed nor given, and a folder is read as a plain list of images.
  bool labelled = true;
  /// Other names under which the data may have those `classes`, as a checkpoint's `labels` are.
  std::vector<std::string> labels{};
};

/// Examples with int64 class numbers as their targets.
struct Part {
  /// Names the examples that have no name: the prefix, and a number from 1.
  void name_examples(const std::string& prefix);

  std::shared_ptr<const Dataset> examples;  ///< Null if the data has no such part.
  std::vector<std::string> names;           ///< Of the examples, if they are files.
};

/// Data for a classifier. Data that is not split is all in `train`.
struct Source {
  std::string format;
  Part train, validation, test;
  std::vector<std::string> classes, columns;
};

/// Reads IDX, CIFAR, NPZ, NPY, CSV, an image or an image folder, telling them by their content. docs/data.md has the
/// rules. Errors name the file, the place and the cause.
Source open(const std::filesystem::path& path, const OpenOptions& options = {});

}  // namespace tarn::data
