#pragma once

#include <tarn/core/shape.hpp>

#include <chrono>
#include <string>

namespace classifier {

using tarn::Index;

/// Shows how training goes: a bar that redraws itself on a terminal, and four plain lines an epoch elsewhere.
class Progress {
 public:
  /// `steps_done` counts through all epochs.
  Progress(Index epochs, Index steps_per_epoch, Index steps_done);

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

/// A number with a fixed count of decimals.
std::string fixed(double value, int decimals);

}  // namespace classifier
