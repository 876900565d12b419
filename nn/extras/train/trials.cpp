#include <tarn/core/file.hpp>
#include <tarn/core/json.hpp>
#include <tarn/nn/trials.hpp>

#include "chance.hpp"
#include "recipe.hpp"
#include "run_folder.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

struct Trial {
  std::string name;
  std::optional<nn::Fold> fold;
  std::uint64_t seed;
};

std::vector<Trial> trials_for(const nn::TrialOptions& wanted, std::uint64_t first_seed) {
  std::vector<Trial> all;
  for (std::uint64_t seed = first_seed; seed - first_seed < static_cast<std::uint64_t>(wanted.seeds); ++seed) {
    if (wanted.folds == 0) all.push_back({text("seed-", seed), std::nullopt, seed});
    for (Index number = 1; number <= wanted.folds; ++number)
      all.push_back({text("fold-", number, "-seed-", seed), nn::Fold{number, wanted.folds, first_seed}, seed});
  }
  return all;
}

// The folder of some runs, and the list of them. An old list and its runs stay until a new run has been saved.
class TrialsFolder {
 public:
  TrialsFolder(const nn::FitOptions& options, json plan) : plan_(std::move(plan)), overwrites_(options.overwrite) {
    if (options.out.empty()) return;
    path = options.numbered && options.resume ? latest_run(options.out) : options.out;
    if (options.numbered && (!options.resume || path.empty())) path = new_numbered_folder(options.out);
    check(!holds_a_run(path), path.string(), ": there is a single run here; choose another `out`");
    make_folder(path);
    if (exists(path / trials_file)) {
      const json stored = read_json(path / trials_file);
      core::read_member((path / trials_file).string(), stored, "runs", old_runs_);
      if (std::ranges::any_of(old_runs_, [&](const std::string& run) { return holds_a_run(path / run); })) {
        check_may_follow(stored, options);
        return;
      }
    }
    commit();
  }

  void commit() {
    if (path.empty() || std::exchange(is_committed_, true)) return;
    for (const std::string& run : old_runs_) {
      if (overwrites_ && run != plan_["runs"][0].get<std::string>()) remove_run(path / fs::path(run).filename());
    }
    core::write_file(path / trials_file, plan_.dump(2, ' ', false, json::error_handler_t::replace) + '\n');
  }

  fs::path path;

 private:
  void check_may_follow(const json& stored, const nn::FitOptions& options) const {
    if (overwrites_) return;
    check(options.resume, path.string(),
          ": there are runs here already; add `resume` or `overwrite`, or choose another `out`");
    check(stored.value("folds", json()) == plan_["folds"] && stored.value("seed", json()) == plan_["seed"] &&
              old_runs_.size() <= plan_["runs"].size(),
          path.string(),
          ": its runs have other `folds`, another `seed` or more `seeds`, which cannot change on resuming");
  }

  json plan_;
  std::vector<std::string> old_runs_;
  bool overwrites_, is_committed_ = false;
};

}  // namespace
}  // namespace tarn::training

namespace tarn::nn {

Trials run_trials(const FitOptions& options, const TrialOptions& trials,
                  const std::function<FitResult(const FitOptions&)>& train) {
  training::validate(options);
  check(trials.folds == 0 || (trials.folds >= 2 && trials.folds <= 1000), "`folds` must be from 2 to 1000, got ",
        trials.folds);
  check(trials.seeds >= 1 && trials.seeds <= 1000, "`seeds` must be from 1 to 1000, got ", trials.seeds);
  check(options.optimizer == nullptr,
        "run_trials: an `optimizer` belongs to one model; make one for each run in `train`");
  const std::uint64_t first_seed = options.seed.value_or(0);
  const std::vector<training::Trial> all = training::trials_for(trials, first_seed);
  training::json plan{{"folds", trials.folds}, {"seed", first_seed}, {"notes", options.notes}};
  for (const training::Trial& trial : all) plan["runs"].push_back(trial.name);
  training::TrialsFolder folder(options, plan);
  Trials result;
  result.folder = folder.path;
  for (const training::Trial& trial : all) {
    if (!options.quiet)
      std::cout << "\n== " << trial.name << ", run " << result.scores.size() + 1 << " of " << all.size() << '\n';
    FitOptions of_run = options;
    std::tie(of_run.seed, of_run.fold, of_run.numbered) = std::tuple(trial.seed, trial.fold, false);
    if (!options.out.empty()) of_run.out = result.folder / trial.name;
    manual_seed(trial.seed);
    try {
      const FitResult run = train(of_run);
      folder.commit();
      check(run.test || run.validation, "nothing is held out to score the runs on; give `folds` or `validation`");
      const Scores& scores = run.test ? *run.test : *run.validation;
      result.part = trial.fold ? "cross-validated" : run.test ? "test" : "validation";
      result.metric = scores.metric ? run.metric : "loss";
      result.scores.push_back(scores.metric.value_or(scores.loss));
    } catch (const Stopped& stop) {
      if (stop.saved) folder.commit();
      throw Stopped(stop.signal, result.folder, stop.saved);
    }
  }
  const training::Spread spread(result.scores);
  std::tie(result.mean, result.std) = std::pair(spread.mean, std::sqrt(spread.variance));
  if (options.quiet) return result;
  std::cout << '\n';
  for (std::size_t i = 0; i < all.size(); ++i)
    std::cout << all[i].name << ": " << training::value_in_words(result.metric, result.scores[i]) << '\n';
  std::cout << result.part << ' ' << training::metric_in_words(result.metric, result.mean) << " +- "
            << training::value_in_words(result.metric, result.std) << " over " << all.size() << " runs" << std::endl;
  return result;
}

}  // namespace tarn::nn
