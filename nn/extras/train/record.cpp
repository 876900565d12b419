#include "record.hpp"

#include "run_folder.hpp"

namespace tarn::training {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Curve::Point, last_step, steps, loss_sum, lr)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Curve, points, stride)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, recipe, chosen, notes, stratified, examples, history, curve, loss_sum,
                                   metric_sum, metric_weight, seen, ended_early)

namespace {

bool is_whole(const Record& record) {
  const auto has_metrics = [](const json& epoch) {
    const auto is_number = [](const json& value) { return value.is_number() || value.is_null(); };
    return epoch.is_object() && std::all_of(epoch.begin(), epoch.end(), is_number) && epoch.contains("epoch") &&
           epoch.contains("step") && epoch.contains("train_loss");
  };
  return record.history.is_array() && std::all_of(record.history.begin(), record.history.end(), has_metrics) &&
         record.seen >= 0 && record.curve.stride > 0;
}

// Checkpoint format 1 has the labels' file as it was typed, from a folder that was above the data.
std::string find_label_file(const fs::path& data, const std::string& label) {
  for (fs::path folder = data; data.extension() == ".npy" && !label.empty() && folder.has_relative_path();) {
    folder = folder.parent_path();
    if (fs::exists(folder / label)) return (folder / label).string();
  }
  return label;
}

json from_format_1(json old) {
  const json& stored = old.at("recipe");
  json recipe = recipe_of({.augmentation = data::Augmentation(), .balance = nn::Balance::none, .keep_best = true});
  for (const char* name :
       {"epochs", "batch_size", "lr", "weight_decay", "label_smoothing", "validation", "seed", "flip"})
    recipe[name] = stored.at(name);
  recipe["method"] = stored.at("optimizer");
  recipe["shift"] = stored.at("crop");
  const json notes{{"data", stored.at("data")},
                   {"label", find_label_file(stored.at("data").get<std::string>(), stored.at("label"))},
                   {"channels", stored.at("channels")},
                   {"ignore", ".pgm,.ppm,.pnm"}};  // Which it passed over.
  old.update({{"recipe", recipe}, {"notes", notes}, {"stratified", false}, {"metric_sum", old.at("right")}});
  json all = Record();
  all.update(old);
  return all;
}

}  // namespace

void Curve::add(Index step, double loss, double lr) {
  constexpr std::size_t most_points = 400;
  if (points.size() == most_points && points.back().steps == stride) {
    for (std::size_t i = 0; i < most_points / 2; ++i) {
      const Point early = points[2 * i];
      const Point late = points[2 * i + 1];
      points[i] = {late.last_step, early.steps + late.steps, early.loss_sum + late.loss_sum, late.lr};
    }
    points.resize(most_points / 2);
    stride *= 2;
  }
  if (points.empty() || points.back().steps == stride) points.push_back({});
  points.back() = {step, points.back().steps + 1, points.back().loss_sum + loss, lr};
}

std::string Record::to_text() const {
  json all = *this;
  if (fingerprint) all["fingerprint"] = *fingerprint;
  return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

Record Record::from_text(const std::string& notes, const fs::path& source) try {
  json all = json::parse(notes);
  check(all.contains("recipe"), "the checkpoint was not written by tarn train or nn::fit, so they cannot resume it");
  all.emplace("metric_weight", all.value("seen", json()));  // Where it is not stored, all examples weigh the same.
  if (all.contains("right")) all = from_format_1(all);
  const json whole = Record();
  for (const auto& entry : whole.items())
    check(all.contains(entry.key()), "the checkpoint's notes lack the key \"", entry.key(), '"');
  if (all.at("metric_sum").is_null()) all["metric_sum"] = std::nan("");  // JSON has no NaN.
  auto record = all.get<Record>();
  if (all.contains("fingerprint")) record.fingerprint = all["fingerprint"].get<std::uint64_t>();
  check(is_whole(record), "the checkpoint's history is damaged");
  nn::FitOptions options;
  read_recipe(record.recipe, options);
  validate(options);
  return record;
} catch (const json::exception&) {
  fail(source.string(), ": the checkpoint was not written by tarn train or nn::fit, so they cannot resume it");
} catch (const Error& error) {
  fail(source.string(), ": ", error.what());
}

nn::Metrics metrics_of(const json& epoch) {
  nn::Metrics metrics;
  for (const auto& [name, value] : epoch.items()) metrics[name] = value.is_null() ? std::nan("") : value.get<double>();
  return metrics;
}

}  // namespace tarn::training

namespace tarn::nn {

SavedRun SavedRun::load(const std::filesystem::path& out, bool numbered) {
  const std::filesystem::path folder = numbered ? training::latest_run(out) : out;
  check(!folder.empty(), "there is no run to resume in ", (out / "").string(), "; name its folder with `out`");
  const std::filesystem::path file = folder / "last.safetensors";
  SavedRun run{Checkpoint::load(file), {.out = folder, .resume = true}};
  check(run.checkpoint.training.has_value(), file.string(), ": the checkpoint has no training state");
  const auto record = training::Record::from_text(run.checkpoint.training->notes, file);
  training::read_recipe(record.recipe, run.options);
  const training::json own = record.recipe.value("own parts", training::json::array());
  if (std::find(own.begin(), own.end(), "optimizer") != own.end()) {
    run.options.method.reset();
    run.options.lr = run.options.weight_decay = std::nullopt;
  }
  run.options.classes = run.checkpoint.classes;
  run.options.model_json = run.checkpoint.model;
  run.options.notes = record.notes;
  return run;
}

}  // namespace tarn::nn
