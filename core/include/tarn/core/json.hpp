// For tarn's own sources. nlohmann_json is a private dependency, so this header is not installed.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace tarn::core {

/// Parses JSON. Throws, naming `source`, for bad syntax, a repeated key, or nesting more than 64 deep.
nlohmann::json parse_json(std::string_view source, std::string_view bytes);

/// A value as JSON, cut short to fit in a message.
std::string excerpt(const nlohmann::json& value);

}  // namespace tarn::core
