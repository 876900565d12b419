// JSON from files that may be damaged. A program that includes this needs nlohmann_json's headers, so no other header
// does.
#pragma once

#include <tarn/core/error.hpp>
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

/// Reads a value as the type of `into`. Throws, naming `place`, if it is of another kind.
template <class T>
void read_value(std::string_view place, const nlohmann::json& value, T& into) {
  constexpr bool is_count = std::is_integral_v<T> && !std::is_same_v<T, bool>;
  if constexpr (is_count) {
    check(value.is_number_unsigned() && std::in_range<T>(value.get<std::uint64_t>()), place, " holds ", excerpt(value),
          ", but must be a whole number");
  }
  try {
    value.get_to(into);
  } catch (const nlohmann::json::exception&) {
    fail(place, " holds ", excerpt(value), ", which is of the wrong kind");
  }
}

/// The same for what an object has under `key`. Throws, naming the key, if it lacks that.
template <class T>
void read_member(std::string_view place, const nlohmann::json& object, const char* key, T& into) {
  check(object.contains(key), place, " lacks the key \"", key, '"');
  read_value(text(place, ": \"", key, '"'), object[key], into);
}

}  // namespace tarn::core
