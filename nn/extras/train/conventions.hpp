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
          {"crop", conventions.crop},
          {"bicubic", conventions.bicubic}};
}

/// Errors name `place`.
inline Conventions conventions_from(const std::string& place, const nlohmann::json& stored) {
  Conventions conventions;
  core::read_member(place, stored, "label", conventions.label);
  core::read_member(place, stored, "roles", conventions.roles);
  core::read_member(place, stored, "keep_depth", conventions.keep_depth);
  core::read_member(place, stored, "keep_bands", conventions.keep_bands);
  core::read_member(place, stored, "decimal_marks", conventions.decimal_marks);
  if (stored.contains("crop")) core::read_member(place, stored, "crop", conventions.crop);
  if (stored.contains("bicubic")) core::read_member(place, stored, "bicubic", conventions.bicubic);
  return conventions;
}

}  // namespace tarn::data
