// How a run's data was read, as checkpoints and exported files store it.
#pragma once

#include <tarn/core/json.hpp>
#include <tarn/data/open.hpp>

namespace tarn::data {

inline nlohmann::json as_json(const Conventions& conventions) {
  return {{"label", conventions.label},
          {"roles", conventions.roles},
          {"keep_depth", conventions.keep_depth},
          {"keep_bands", conventions.keep_bands},
          {"decimal_marks", conventions.decimal_marks},
          {"crop", conventions.resizing.crop},
          {"bicubic", conventions.resizing.bicubic},
          {"round_down", conventions.resizing.round_down}};
}

/// Errors name `place`.
inline Conventions conventions_from(const std::string& place, const nlohmann::json& stored) {
  Conventions conventions;
  core::read_member(place, stored, "label", conventions.label);
  core::read_member(place, stored, "roles", conventions.roles);
  core::read_member(place, stored, "keep_depth", conventions.keep_depth);
  core::read_member(place, stored, "keep_bands", conventions.keep_bands);
  core::read_member(place, stored, "decimal_marks", conventions.decimal_marks);
  const auto read_if_there = [&](const char* key, auto& value) {
    if (stored.contains(key)) core::read_member(place, stored, key, value);
  };
  read_if_there("crop", conventions.resizing.crop);
  read_if_there("bicubic", conventions.resizing.bicubic);
  read_if_there("round_down", conventions.resizing.round_down);
  return conventions;
}

}  // namespace tarn::data
