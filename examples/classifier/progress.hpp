#pragma once

#include <chrono>

#include "common.hpp"

namespace classifier {

/// Counts through a long job: in place on a terminal, and elsewhere with a line every few seconds.
class Tally {
 public:
  /// Unless `at_once`, a job that is over within a second shows nothing.
  Tally(const char* job, Index total, bool at_once);
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally();

  void advance(Index count);

 private:
  const char* job_;
  Index total_, done_ = 0;
  std::chrono::steady_clock::time_point next_line_;
};

/// Shows how training goes: a bar that redraws itself on a terminal, and elsewhere plain lines, at most four an epoch.
class Progress {
 public:
  /// `steps_done` counts through all epochs.
  Progress(Index epochs, Index steps_per_epoch, Index steps_done);

  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Call after each step.
  void advance(Index examples, double loss);
  /// Takes the bar off the terminal, so that a line can be printed.
  void clear() const;

 private:
  using Clock = std::chrono::steady_clock;

  Index epochs_, steps_per_epoch_, first_step_, step_, examples_ = 0, recent_steps_ = 0;
  double recent_loss_ = 0;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now(), last_drawn_{};
};

}  // namespace classifier
