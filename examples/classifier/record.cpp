#include "record.hpp"

namespace classifier {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, data, label, channels, optimizer, epochs, batch_size, crop, lr, weight_decay,
                                   label_smoothing, validation, seed, flip)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, recipe, history, loss_sum, right, seen, examples)

namespace {

bool is_whole(const Record& record) {
  const auto has_metrics = [&](const json& epoch) {
    const auto is_number = [](const json& value) { return value.is_number(); };
    return epoch.is_object() && std::all_of(epoch.begin(), epoch.end(), is_number) && epoch.contains("epoch") &&
           epoch.contains("train_loss") && epoch.contains("train_accuracy") &&
           epoch.contains("validation_loss") == record.history[0].contains("validation_loss") &&
           epoch.contains("validation_accuracy") == epoch.contains("validation_loss");
  };
  const auto is_count = [](Index n) { return n > 0 && n <= 1'000'000'000; };
  return record.history.is_array() && std::all_of(record.history.begin(), record.history.end(), has_metrics) &&
         is_count(record.recipe.epochs) && is_count(record.recipe.batch_size) && record.seen >= 0;
}

// tarn 0.1 stored the labels' file as it was typed, from a folder that was above the data.
std::string find_label_file(const Recipe& recipe) {
  for (fs::path folder = recipe.data; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (fs::exists(folder / recipe.label)) return (folder / recipe.label).string();
  }
  return recipe.label;
}

}  // namespace

std::string Record::notes() const {
  json all = *this;
  if (fingerprint) all["fingerprint"] = *fingerprint;
  return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

Record Record::from_notes(const std::string& notes, const fs::path& source) try {
  const json all = json::parse(notes);
  auto record = all.get<Record>();
  if (all.contains("fingerprint")) record.fingerprint = all["fingerprint"].get<std::uint64_t>();
  check(is_whole(record), source.string(), ": the checkpoint's recipe or history is damaged");
  return record;
} catch (const json::exception&) {
  tarn::fail(source.string(), ": the checkpoint was not written by tarn train, so that cannot resume it");
}

Recipe resumed_recipe(const Recipe& stored, const TrainOptions& options) {
  const auto is_given = [&](const char* name) {
    return std::count(options.given.begin(), options.given.end(), name) > 0;
  };
  Recipe recipe = stored;
  if (is_given("data")) recipe.data = options.recipe.data;
  const bool label_is_file = label_names_a_file(recipe);
  if (label_is_file) recipe.label = is_given("label") ? options.recipe.label : find_label_file(stored);

  const json old = stored;
  const json given = options.recipe;
  for (const std::string& name : options.given) {
    if (name != "data" && !(name == "label" && label_is_file) && old[name] != given[name])
      tarn::fail("the run has ", name, " ", old[name], ", which cannot change to ", given[name],
                 " on resuming; start a new run from its weights with --weights");
  }
  return recipe;
}

}  // namespace classifier
