#pragma once

#include <tarn/nn/json.hpp>

namespace tarn::nn {

using Factories = std::map<std::string, LayerFactory>;

/// The factories of all of tarn's own layers, by type.
Factories builtin_layers();

}  // namespace tarn::nn
