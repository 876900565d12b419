#pragma once

#include <chrono>

#include "duration.hpp"
#include "wording.hpp"

namespace tarn::training {

/// Scores a part, and counts its examples on `out` if that takes a while.
nn::Scores score_with_tally(nn::Predictor predictor, const data::Part& part, std::ostream* out);

/// Times some work as it is done, and says once, near its start, how long it will take.
class Forecast {
 public:
  /// `done` is the work that is behind it already. With `total` 0 it says nothing.
  Forecast(double done, double total) : first_(done), total_(total) {}

  /// Call it with all the work that is done so far.
  void reach(double done);
  /// For so much more work.
  double seconds_for(double work) const { return work * pace_; }

 private:
  using Clock = std::chrono::steady_clock;

  double first_, total_, pace_ = 0;
  bool is_warm_ = false;
  Clock::time_point start_ = Clock::now();
};

/// Shows how training goes: a bar that redraws itself on a terminal, and elsewhere plain lines: four an epoch, or one
/// every few seconds. Of very many short epochs, only some get lines.
class Progress {
 public:
  /// `steps_done` counts through all epochs, and `unit` is what the examples are called.
  Progress(const Workload& workload, Index steps_done, const char* unit, bool forecasts);

  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Call after each step.
  void advance(Index examples, double loss);
  /// Call after each epoch, with what there is to say of it.
  void finish_epoch(Index epoch, const std::string& results);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_worth_a_line(Index epoch) const;

  const char* unit_;
  Workload workload_;
  Forecast forecast_;
  Index epochs_ = workload_.epochs, steps_per_epoch_ = workload_.steps_per_epoch, step_, examples_ = 0,
        recent_steps_ = 0;
  double recent_loss_ = 0;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now(), last_drawn_ = start_, last_epoch_line_ = start_ - std::chrono::hours(1);
};

}  // namespace tarn::training
