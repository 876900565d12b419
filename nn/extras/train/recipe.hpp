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

/// For options that are all set.
std::unique_ptr<optim::Optimizer> make_optimizer(const nn::FitOptions& options, const std::vector<Tensor>& parameters);

}  // namespace tarn::training
