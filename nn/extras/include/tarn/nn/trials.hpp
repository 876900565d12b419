// One run says little. These train several, and tell a real difference from chance. docs/evaluation.md shows how.
#pragma once

#include <tarn/nn/fit.hpp>

namespace tarn::nn {

/// For `fit_trials`. With both, each fold gets each seed.
struct TrialOptions {
  Index folds = 0;  ///< Cut the training part into so many, and test on each in turn. 0 keeps the data's own parts.
  Index seeds = 1;  ///< Train from so many seeds, counting up from that of the options.
};

/// What they reached.
struct Trials {
  std::string part;            ///< On which they were scored: cross-validated, test, validation or training.
  std::string metric;          ///< Its name, or loss.
  std::vector<double> scores;  ///< Of each run.
  double mean = 0, std = 0;    ///< The deviation is the sample's.
  std::filesystem::path folder{};
};

/// Calls `train` with the options of each run, after `manual_seed`. With `out`, each gets a folder inside it, and
/// `resume` goes on where they stopped.
Trials run_trials(const FitOptions& options, const TrialOptions& trials,
                  const std::function<FitResult(const FitOptions&)>& train);

/// The same for `fit` on a Dataset or a Source. `make_model` gives a new model each time, or a pointer to one.
template <class MakeModel, class Data>
Trials fit_trials(MakeModel make_model, const Data& data, const FitOptions& options, const TrialOptions& trials) {
  return run_trials(options, trials, [&](const FitOptions& of_run) {
    auto model = make_model();
    if constexpr (std::derived_from<decltype(model), Module>) {
      return fit(model, data, of_run);
    } else {
      return fit(*model, data, of_run);
    }
  });
}

/// What `compare` finds.
struct Comparison {
  /// One folder, beside the best.
  struct Entry {
    std::string name;
    double score = 0;                ///< The mean, if it has several runs.
    std::optional<double> margin{};  ///< How far chance could put it from the best, if that can be told.
  };

  std::vector<Entry> entries;  ///< In the order given.
  std::string table;           ///< With the times, the sizes, the settings that differ, and what is within chance.
  std::string html;            ///< A page with that, and the curves.
};

/// Compares the folders of runs, or of trials. It reads no model, so they may be of any program.
Comparison compare(const std::vector<std::filesystem::path>& folders);

}  // namespace tarn::nn
