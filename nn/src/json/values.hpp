// What `from_json` is made of: the built-in layers, and JSON values as their arguments.
#pragma once

#include <tarn/core/json.hpp>
#include <tarn/nn/json.hpp>

namespace tarn::nn {

using Factories = std::map<std::string, LayerFactory>;

/// The factories of all of tarn's own layers, by type.
Factories builtin_layers();

/// Each of these throws with what it needs and what it got.
void read(const nlohmann::json& value, bool& into);
void read(const nlohmann::json& value, Index& into);
/// Also "inf" and "-inf".
void read(const nlohmann::json& value, double& into);
void read(const nlohmann::json& value, std::string& into);
/// In a list, null is `keep`.
void read(const nlohmann::json& value, Size& into);
void read(const nlohmann::json& value, std::vector<Size>& into);
void read(const nlohmann::json& value, Ratio& into);
void read(const nlohmann::json& value, Padding& into);
/// Nested lists of numbers, as float64.
void read(const nlohmann::json& value, Tensor& into);

/// The name in `names` that `name` is probably a slip for, or an empty string.
std::string nearest_name(const std::string& name, const std::vector<std::string>& names);

}  // namespace tarn::nn
