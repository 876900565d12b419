// The part of FitOptions that decides a run's result, and that its checkpoints keep.
#pragma once

#include <tarn/nn/fit.hpp>

#include <nlohmann/json.hpp>

namespace tarn::training {

using nlohmann::json;

class Task;

/// Throws unless the options that are set are in range, and go together.
void validate(const nn::FitOptions& options);

/// The settings that are made, by name. Those of the augmentation stand among the others.
json recipe_of(const nn::FitOptions& options);
/// Sets all of them from a whole recipe. Throws json::exception if one is missing.
void read_recipe(const json& recipe, nn::FitOptions& options);

/// All that a default may depend on.
struct DataOutline {
  Shape input;                       ///< Of one example, or empty if that has several.
  Index training, validation, test;  ///< Counts of examples, before any are split off.
  bool has_one_label;                ///< Each has one class number.
  const Task* task;
  Index tiles;  ///< That an epoch would have, or else the examples.
  bool is_sound = false, has_tags = false;
  bool has_indices = false;                                 ///< The inputs are int64, and so no pixels.
  std::function<bool()> may_mirror = [] { return false; };  ///< It takes a second or two to find out.
};

/// What the defaults for fine-tuning depend on.
struct PretrainedOutline {
  /// `input` is one example's shape.
  static PretrainedOutline of(nn::Module& model, const Shape& input);

  double weight_size = 1;  ///< The median of the weights' root mean squares. It differs tenfold between models.
  Index early_layers = 0;  ///< Of a Sequential: those that keep an eighth of the picture's height or more.
};

/// Colour pictures of some size get a model and a recipe of their own.
inline bool is_photo(const Shape& input) {
  return input.size() == 3 && input[0] == 3 && std::min(input[1], input[2]) >= 24;
}

/// In progressive training, pictures have a share of their height and width until a share of the steps is done.
struct Stage {
  double until, scale;
};
inline constexpr std::array<Stage, 3> progressive_stages{{{0.3, 0.5}, {0.7, 0.75}, {1, 1}}};

template <class T, class Value>
void unless_set(std::optional<T>& setting, const Value& value) {
  if (!setting) setting = value;
}

/// Sets each member of the recipe that is not set.
void choose_recipe(nn::FitOptions& options, const DataOutline& data, const PretrainedOutline& model = {});

/// For options that are all set.
std::unique_ptr<optim::Optimizer> make_optimizer(const nn::FitOptions& options, const std::vector<Tensor>& parameters);
optim::Schedule usual_schedule(const nn::FitOptions& options, optim::Optimizer& optimizer, Index steps);

}  // namespace tarn::training
