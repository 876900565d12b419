// How a run's data was read, and its task, as checkpoints and exported files store them.
#pragma once

#include <tarn/core/json.hpp>
#include <tarn/nn/checkpoint.hpp>

namespace tarn::data {

nlohmann::json as_json(const Conventions& conventions);
/// Errors name `place`.
Conventions conventions_from(const std::string& place, const nlohmann::json& stored);

}  // namespace tarn::data

namespace tarn::nn {

/// Its name, the targets' normalisation and the thresholds.
nlohmann::json task_as_json(const Checkpoint& about);
/// Throws, naming `place`, unless they suit the classes and the conventions that `into` has already.
void read_task(const std::string& place, const nlohmann::json& stored, Checkpoint& into);

}  // namespace tarn::nn
