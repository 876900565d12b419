#pragma once

#include <chrono>

#include "margins.hpp"
#include "metric_accumulator.hpp"
#include "run_folder.hpp"
#include "setup.hpp"
#include "stopping.hpp"

namespace tarn::training {

/// All that changes as a run goes on. If the run has a folder, this saves it there, and resumes from it.
class Run {
 public:
  Run(const nn::AnyModel& model, const data::Source& source, const nn::FitOptions& wanted);

  /// Whether the epoch that has just made its last step is to be saved.
  bool is_save_due() const;
  void save();
  /// Adds an epoch to the history, and keeps its weights if they are the best.
  void add_epoch(const json& metrics, bool saves);
  /// If a signal has asked for it, saves and throws nn::Stopped.
  void stop_if_asked();
  /// Throws for a NaN or an infinity, and says what is left of the run.
  void check_finite(const Tensor& values) const;
  /// Chooses the thresholds that the options ask for, and saves the kept weights with them.
  void reach_goal(const nn::Scores& validation);
  /// Ends the time that training takes.
  void stop_clock();
  /// Writes held-out.json, with that time.
  void save_results(json results) const;
  /// Whether validation decides which epoch is kept.
  bool chooses_epoch() const { return setup.source.validation.examples && *setup.options.keep_best; }

  std::unique_ptr<RunFolder> folder;
  Setup setup;
  std::shared_ptr<optim::Optimizer> optimizer;
  data::Loader loader;
  RandomScope stream;  ///< For dropout and the like.
  std::optional<optim::Schedule> schedule;
  MetricAccumulator metric;  ///< Of the epoch under way.
  Margins margins;
  Index step = 0;
  TensorMap best_weights;
  std::vector<double> best_thresholds;
  std::optional<StopRequests> stop_requests;

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<optim::Schedule> make_schedule() const;
  void resume(nn::Checkpoint saved);
  double score_of(const json& epoch) const;
  TensorMap checked_weights() const;

  double best_score_ = -HUGE_VAL;
  double seconds_ = 0;  // That so many steps took. Those before a crash are not among them.
  Index timed_steps_ = 0, step_at_start_ = 0;
  Clock::time_point start_ = Clock::now();
  bool best_is_saved_ = true;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace tarn::training
