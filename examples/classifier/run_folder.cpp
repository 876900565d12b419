#include "run_folder.hpp"

namespace classifier {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, data, label, channels, optimizer, epochs, batch_size, crop, lr, weight_decay,
                                   label_smoothing, validation, seed, flip)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, recipe, history, loss_sum, right, seen, examples)

namespace {

constexpr std::array run_files{"best.safetensors", "last.safetensors", "metrics.jsonl", "report.html"};

}  // namespace

std::string Record::notes() const { return json(*this).dump(-1, ' ', false, json::error_handler_t::replace); }

Record Record::from_notes(const std::string& notes, const fs::path& source) {
  try {
    return json::parse(notes).get<Record>();
  } catch (const json::exception&) {
    tarn::fail(source.string(), ": the checkpoint was not written by tarn train, so that cannot resume it");
  }
}

fs::path choose_folder(const TrainOptions& options) {
  if (options.out.empty()) {
    int number = 1;
    while (fs::exists(text("runs/run-", number))) ++number;
    check(!options.resume || number > 1, "there is no run to resume in runs/; name its folder with --out");
    return text("runs/run-", options.resume ? number - 1 : number);
  }
  fs::path folder = options.out;
  const bool used =
      std::any_of(run_files.begin(), run_files.end(), [&](const char* name) { return fs::exists(folder / name); });
  check(!used || options.resume || options.overwrite, options.out,
        ": there is a run here already; add --resume or --overwrite, or choose another --out");
  return folder;
}

void prepare_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  check(!error, folder.string(), ": cannot make the folder: ", error.message());
  for (const char* name : run_files) fs::remove(folder / name);
}

Recipe resumed_recipe(const Recipe& stored, const TrainOptions& options) {
  Recipe recipe = stored;
  const json old = stored;
  const json given = options.recipe;
  for (const std::string& name : options.given) {
    if (name == "data") recipe.data = options.recipe.data;
    if (name != "data" && old[name] != given[name])
      tarn::fail("the run has ", name, " ", old[name], ", which cannot change to ", given[name],
                 " on resuming; start a new run from its weights with --weights");
  }
  return recipe;
}

}  // namespace classifier
