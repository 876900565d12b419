#include "upgrade.hpp"

#include <tarn/core/json.hpp>

#include "wording.hpp"

namespace tarn::training {
namespace {

// tarn 0.1 stored the labels' file as it was typed, from a folder that was above the data.
std::string find_label_file(const std::filesystem::path& data, const std::string& label) {
  for (auto folder = data; data.extension() == ".npy" && !label.empty() && folder.has_relative_path();) {
    folder = folder.parent_path();
    if (exists(folder / label)) return (folder / label).string();
  }
  return label;
}

json upgrade_first_release(json old) {
  const json& stored = old.at("recipe");
  Record record;
  record.recipe = recipe_of({.augmentation = data::Augmentation(), .balance = nn::Balance::none, .keep_best = true});
  for (const char* name :
       {"epochs", "batch_size", "lr", "weight_decay", "label_smoothing", "validation", "seed", "flip"})
    record.recipe[name] = stored.at(name);
  record.recipe["method"] = stored.at("optimizer");
  record.recipe["shift"] = stored.at("crop");
  record.notes = {{"data", stored.at("data").get<std::string>()},
                  {"label", find_label_file(stored.at("data").get<std::string>(), stored.at("label"))},
                  {"channels", stored.at("channels").get<std::string>()},
                  {"ignore", ".pgm,.ppm,.pnm"}};  // Which it passed over.
  record.stratified = false;
  record.metric_sums = {old.at("right"), old.at("seen")};
  for (const json& epoch : old.at("history"))
    record.curve.add(epoch.at("step"), epoch.at("train_loss"), epoch.at("lr"));
  old.erase("recipe");
  json all = record;
  all.update(old);
  return all;
}

}  // namespace

void upgrade_checkpoint(Metadata& metadata, const TensorMap& tensors, std::string_view source) {
  check(metadata["tarn.format_version"] != "2" || tensors.contains(".onnx"), source,
        ": the checkpoint has format version 2, but lacks its ONNX graph");
  metadata.insert({{"tarn.batch_size", "0"},
                   {"tarn.labels", "[]"},
                   {"tarn.more_input_shapes", "[]"},
                   {"tarn.conventions", R"({"label": "", "roles": "", "keep_depth": false})"}});
  std::string& conventions = metadata["tarn.conventions"];
  conventions =
      upgrade_conventions(core::parse_json(text(source, ": the checkpoint's tarn.conventions"), conventions)).dump();
}

json upgrade_conventions(json conventions) {
  if (!conventions.is_object()) return conventions;
  conventions.emplace("keep_bands", false);
  conventions.emplace("decimal_marks", ".,");
  return conventions;
}

json upgrade_record(json record) {
  if (record.contains("right")) return upgrade_first_release(record);
  if (record.contains("metric_sum"))  // Without a weight, all examples weighed the same.
    record["metric_sums"] = {record["metric_sum"], record.value("metric_weight", record.value("seen", json()))};
  return record;
}

// tarn 0.2 left alone the targets that are refused today.
void upgrade_augmentation(data::Augmentation& augmentation, const data::Example& batch) try {
  augmentation(batch);
} catch (const Error&) {
  augmentation.move_targets = false;
  augmentation(batch);
  warn("this run was begun with targets that stay as they are when the augmentation moves its inputs, and goes on so");
}

}  // namespace tarn::training
