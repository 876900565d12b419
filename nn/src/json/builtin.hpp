#pragma once

#include <tarn/nn/json.hpp>

namespace tarn::nn {

using Factories = std::map<std::string, LayerFactory>;

/// The factories of all of tarn's own layers, by type.
Factories builtin_layers();

/// Whether a built-in type came after 0.1. A program may then have a layer of its own by that name, which must still
/// win.
bool may_be_replaced(const std::string& type);

}  // namespace tarn::nn
