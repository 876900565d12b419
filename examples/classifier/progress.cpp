#include "progress.hpp"

#include <tarn/core/error.hpp>

#include <sys/ioctl.h>
#include <unistd.h>
#include <cmath>
#include <iomanip>
#include <iostream>

namespace classifier {
namespace {

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(Index epochs, Index steps_per_epoch, Index steps_done)
    : epochs_(epochs),
      steps_per_epoch_(steps_per_epoch),
      first_step_(steps_done),
      step_(steps_done),
      on_terminal_(isatty(STDOUT_FILENO) != 0) {}

void Progress::advance(Index examples, double loss) {
  const Index epoch = step_ / steps_per_epoch_ + 1;
  const Index done = step_++ % steps_per_epoch_ + 1;
  examples_ += examples;
  recent_loss_ += loss;
  ++recent_steps_;
  const Clock::time_point now = Clock::now();
  const Index lines = steps_per_epoch_ >= 100 ? 4 : 1;
  const bool line_due = lines * done / steps_per_epoch_ > lines * (done - 1) / steps_per_epoch_;
  if (on_terminal_ ? now - last_drawn_ < std::chrono::milliseconds(100) : !line_due) return;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const Index left = std::lround(seconds * static_cast<double>(epochs_ * steps_per_epoch_ - step_) /
                                 static_cast<double>(step_ - first_step_));
  std::string bar(static_cast<std::size_t>(20 * done / steps_per_epoch_), '#');
  bar.resize(20, '.');
  const std::string line =
      tarn::text("epoch ", epoch, '/', epochs_, on_terminal_ ? " [" + bar + "]" : "", std::setw(4),
                 100 * done / steps_per_epoch_, "%  loss ", fixed(recent_loss_ / static_cast<double>(recent_steps_), 4),
                 "  ", fixed(static_cast<double>(examples_) / seconds, 0), " images/s  ", left / 60, ':',
                 std::setfill('0'), std::setw(2), left % 60, " left");
  std::cout << (on_terminal_ ? "\r" + line.substr(0, terminal_width() - 1) + "\033[K" : line + "\n") << std::flush;
  last_drawn_ = now;
  recent_loss_ = 0;
  recent_steps_ = 0;
}

void Progress::clear() const {
  if (on_terminal_) std::cout << "\r\033[K" << std::flush;
}

}  // namespace classifier
