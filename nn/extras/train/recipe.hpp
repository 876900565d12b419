// The part of FitOptions that decides a run's result, and that its checkpoints keep.
#pragma once

#include <tarn/nn/fit.hpp>

#include <nlohmann/json.hpp>

namespace tarn::training {

using nlohmann::json;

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
  bool has_classes;                  ///< The targets are class numbers,
  bool has_one_label;                ///< and there is one for each example.
};

/// Sets each member of the recipe that is not set.
void choose_recipe(nn::FitOptions& options, const DataOutline& data);

/// For options that are all set.
std::unique_ptr<optim::Optimizer> make_optimizer(const nn::FitOptions& options, const std::vector<Tensor>& parameters);

}  // namespace tarn::training
