#include "record.hpp"

#include "run_folder.hpp"
#include "upgrade.hpp"

namespace tarn::training {

namespace {

bool is_whole(const Record& record) {
  const auto has_metrics = [](const json& epoch) {
    const auto is_number = [](const json& value) { return value.is_number() || value.is_null(); };
    return epoch.is_object() && std::all_of(epoch.begin(), epoch.end(), is_number) && epoch.contains("epoch") &&
           epoch.contains("step") && epoch.contains("train_loss");
  };
  return record.history.is_array() && std::all_of(record.history.begin(), record.history.end(), has_metrics) &&
         record.metric_sums.size() != 1 && record.seen >= 0 && record.curve.stride > 0;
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

bool Record::is_in(const nn::Checkpoint& checkpoint) {
  return checkpoint.training && json::parse(checkpoint.training->notes, nullptr, false).contains("recipe");
}

Record Record::of(const nn::Checkpoint& checkpoint, const fs::path& source) try {
  check(checkpoint.training.has_value(), "the checkpoint has no training state");
  check(is_in(checkpoint), "the checkpoint was not written by tarn train or nn::fit, so they cannot resume it");
  json all = upgrade_record(json::parse(checkpoint.training->notes));
  const json whole = Record();
  for (const auto& entry : whole.items())
    check(all.contains(entry.key()), "the checkpoint's notes lack the key \"", entry.key(), '"');
  for (json& sum : all.at("metric_sums")) {
    if (sum.is_null()) sum = std::nan("");  // JSON has no NaN.
  }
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
  const auto record = training::Record::of(run.checkpoint, file);
  training::read_recipe(record.recipe, run.options);
  const training::json own = record.recipe.value("own parts", training::json::array());
  if (std::find(own.begin(), own.end(), "optimizer") != own.end()) {
    run.options.method.reset();
    run.options.lr = run.options.weight_decay = std::nullopt;
  }
  run.options.task = run.checkpoint.task;
  run.options.classes = run.checkpoint.classes;
  run.options.model_json = run.checkpoint.model;
  run.options.notes = record.notes;
  return run;
}

}  // namespace tarn::nn
