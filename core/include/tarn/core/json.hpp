// For tarn's own sources. nlohmann_json is a private dependency, so this header is not installed.
#pragma once

#include <tarn/core/shape.hpp>

#include <nlohmann/json.hpp>
#include <string_view>

namespace tarn::core {

/// Parsed JSON takes up to a hundred bytes for each value, however short its text.
inline constexpr std::size_t most_json_values = 3'000'000;

/// Parses JSON. Throws, naming `source`, for bad syntax, a repeated key, too many values, or nesting more than 64 deep.
nlohmann::json parse_json(std::string_view source, std::string_view bytes);

/// The list of sizes under `key` of an object. Throws, naming `place`, if there is none or it is too long.
Shape read_sizes(std::string_view place, const nlohmann::json& object, const char* key);

/// A value as JSON, cut short to fit in a message.
std::string excerpt(const nlohmann::json& value);

}  // namespace tarn::core
