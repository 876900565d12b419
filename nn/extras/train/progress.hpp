#pragma once

#include <chrono>

#include "wording.hpp"

namespace tarn::training {

/// Shows how training goes: a bar that redraws itself on a terminal, and elsewhere plain lines, at most four an epoch.
/// Of very many short epochs, only some get lines.
class Progress {
 public:
  /// `steps_done` counts through all epochs, and `unit` is what the examples are called.
  Progress(Index epochs, Index steps_per_epoch, Index steps_done, const char* unit);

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
  Index epochs_, steps_per_epoch_, first_step_, step_, examples_ = 0, recent_steps_ = 0;
  double recent_loss_ = 0;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now(), last_drawn_{}, last_epoch_line_ = start_ - std::chrono::hours(1);
};

}  // namespace tarn::training
