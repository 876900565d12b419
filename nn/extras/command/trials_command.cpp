// `tarn train`, once or for each of --folds and --seeds.
#include <tarn/core/finally.hpp>

#include "../train/run_folder.hpp"
#include "commands.hpp"

namespace tarn::command {
namespace {

namespace fs = std::filesystem;

// The runs that have not begun have no checkpoint to say what they are. So the folder keeps the command as it was
// typed, and where.
void train_trials(const TrainFlags& flags) {
  check(!flags.data.empty(),
        "--folds and --seeds need --data; to go on with stopped runs, give just --resume and --out");
  nn::FitOptions options{
      .seed = 0, .out = flags.out.empty() ? "runs" : flags.out, .resume = flags.resume, .numbered = flags.out.empty()};
  for (const auto& apply : flags.settings) apply(options);
  options.notes["directory"] = fs::current_path().string();
  for (std::size_t i = 0; i < flags.arguments.size(); ++i) options.notes[text("argument ", i)] = flags.arguments[i];
  nn::run_trials(options, flags.trials, [&](const nn::FitOptions& of_run) {
    TrainFlags once = flags;
    once.out = of_run.out.string();
    once.settings.emplace_back(
        [&](nn::FitOptions& o) { std::tie(o.seed, o.fold) = std::tie(of_run.seed, of_run.fold); });
    return train_once(once);
  });
}

void resume_trials(const fs::path& folder, const TrainFlags& typed) {
  const fs::path file = folder / training::trials_file;
  check(typed.settings.empty() && typed.reading.given.empty() && typed.model.empty() && typed.trials.folds == 0 &&
            typed.trials.seeds == 1,
        folder.string(), ": to change anything of these runs, give the whole command again, with --data and --resume");
  Metadata notes;
  core::read_member(file.string(), training::read_json(file), "notes", notes);
  std::vector<std::string> arguments;
  while (notes.contains(text("argument ", arguments.size())))
    arguments.push_back(notes[text("argument ", arguments.size())]);
  check(!arguments.empty(), file.string(), ": a program of your own made these runs, so resume them with that");
  TrainFlags flags = parse_train_flags(arguments);
  flags.out = fs::absolute(folder).string();
  flags.resume = true;
  flags.settings.emplace_back([](nn::FitOptions& o) { o.overwrite = false; });
  const core::Finally go_back([here = fs::current_path()] { fs::current_path(here); });
  std::error_code is_gone;  // Then the paths that were typed may still hold from here.
  fs::current_path(notes["directory"], is_gone);
  train_trials(flags);
}

}  // namespace

void train(const TrainFlags& flags) {
  const fs::path folder = flags.out.empty() ? training::latest_run("runs") : fs::path(flags.out);
  if (flags.resume && flags.data.empty() && !folder.empty() && exists(folder / training::trials_file))
    return resume_trials(folder, flags);
  flags.trials.folds != 0 || flags.trials.seeds != 1 ? train_trials(flags) : void(train_once(flags));
}

}  // namespace tarn::command
