#include "conventions.hpp"

namespace tarn::data {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColumnCoding, words, fill, marks_gaps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MaskValue, number, color)

namespace {

// `visit` also gets whether each file has the key.
template <class C, class Visit>
void each_convention(C& conventions, Visit visit) {
  visit("label", conventions.label, true);
  visit("roles", conventions.roles, true);
  visit("keep_depth", conventions.keep_depth, true);
  visit("keep_bands", conventions.keep_bands, true);
  visit("decimal_marks", conventions.decimal_marks, true);
  visit("crop", conventions.resizing.crop, false);
  visit("bicubic", conventions.resizing.bicubic, false);
  visit("round_down", conventions.resizing.round_down, false);
  visit("keep_aspect", conventions.resizing.keep_aspect, false);
  visit("label_columns", conventions.label_columns, false);
  visit("tag_separator", conventions.tag_separator, false);
  visit("codings", conventions.codings, false);
  visit("mask_values", conventions.mask_values, false);
  visit("blurred_masks", conventions.blurred_masks, false);
  visit("sample_rate", conventions.sample_rate, false);
  visit("tiled", conventions.tiled, false);
}

}  // namespace

nlohmann::json as_json(const Conventions& conventions) {
  nlohmann::json stored;
  each_convention(conventions, [&](const char* key, const auto& value, bool) { stored[key] = value; });
  return stored;
}

Conventions conventions_from(const std::string& place, const nlohmann::json& stored) {
  Conventions conventions;
  each_convention(conventions, [&](const char* key, auto& value, bool is_required) {
    if (is_required || stored.contains(key)) core::read_member(place, stored, key, value);
  });
  return conventions;
}

}  // namespace tarn::data

namespace tarn::nn {

nlohmann::json task_as_json(const Checkpoint& about) {
  return {{"name", data::name_of(about.task)},
          {"mean", about.target_normalization.mean},
          {"std", about.target_normalization.std},
          {"thresholds", about.thresholds}};
}

void read_task(const std::string& place, const nlohmann::json& stored, Checkpoint& into) {
  std::string name;
  core::read_member(place, stored, "name", name);
  const auto* known = std::find(data::task_names.begin(), data::task_names.end(), name);
  check(known != data::task_names.end(), place, " is '", name.substr(0, 40), "', which this tarn does not know");
  into.task = static_cast<data::Task>(known - data::task_names.begin());
  for (const auto& [key, values] :
       {std::pair("mean", &into.target_normalization.mean), std::pair("std", &into.target_normalization.std),
        std::pair("thresholds", &into.thresholds)}) {
    core::read_member(place, stored, key, *values);
    check(values->empty() || values->size() == into.classes.size(), place, " has ", values->size(), " values of ", key,
          " for ", into.classes.size(), " outputs");
  }
  check(into.conventions.mask_values.size() <= into.classes.size(), place, " has more values of masks than classes");
}

}  // namespace tarn::nn
