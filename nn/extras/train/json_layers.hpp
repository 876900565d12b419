// Writing JSON models.
#pragma once

#include <tarn/core/json.hpp>

namespace tarn::training {

/// A layer without arguments.
inline nlohmann::json plain(const char* type) { return {{"type", type}}; }

/// A list of layers, with a line for each.
inline std::string model_text(const nlohmann::json& layers) {
  std::string lines;
  for (const nlohmann::json& layer : layers) lines += (lines.empty() ? "[\n  " : ",\n  ") + layer.dump();
  return lines + "\n]\n";
}

}  // namespace tarn::training
