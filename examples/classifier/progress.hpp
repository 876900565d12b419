#pragma once

#include <chrono>

#include "common.hpp"

namespace classifier {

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
