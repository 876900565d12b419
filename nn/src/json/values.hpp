// JSON values as the arguments of layers. Each reader throws with what it needs and what it got.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/json.hpp>
#include <tarn/core/sizes.hpp>

namespace tarn::nn {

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
