#include "progress.hpp"

#include <tarn/core/error.hpp>

#include <cmath>
#include <iomanip>
#include <iostream>

#include "../terminal/terminal.hpp"

namespace tarn::training {

Progress::Progress(Index epochs, Index steps_per_epoch, Index steps_done, const char* unit)
    : unit_(unit),
      epochs_(epochs),
      steps_per_epoch_(steps_per_epoch),
      first_step_(steps_done),
      step_(steps_done),
      on_terminal_(terminal::is_terminal(std::cout)) {}

void Progress::advance(Index examples, double loss) {
  const Index epoch = step_ / steps_per_epoch_ + 1;
  const Index done = step_++ % steps_per_epoch_ + 1;
  examples_ += examples;
  recent_loss_ += loss;
  ++recent_steps_;
  const Clock::time_point now = Clock::now();
  const Index lines = steps_per_epoch_ >= 100 ? 4 : 1;
  const bool line_due =
      is_worth_a_line(epoch) && lines * done / steps_per_epoch_ > lines * (done - 1) / steps_per_epoch_;
  if (on_terminal_ ? now - last_drawn_ < std::chrono::milliseconds(100) : !line_due) return;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const Index left = std::lround(seconds * static_cast<double>(epochs_ * steps_per_epoch_ - step_) /
                                 static_cast<double>(step_ - first_step_));
  std::string bar(static_cast<std::size_t>(20 * done / steps_per_epoch_), '#');
  bar.resize(20, '.');
  const std::string line =
      text("epoch ", epoch, '/', epochs_, on_terminal_ ? " [" + bar + "]" : "", std::setw(4),
           100 * done / steps_per_epoch_, "%  loss ", fixed(recent_loss_ / static_cast<double>(recent_steps_), 4), "  ",
           fixed(static_cast<double>(examples_) / seconds, 0), ' ', unit_, "/s  ", left / 60, ':', std::setfill('0'),
           std::setw(2), left % 60, " left");
  terminal::show(std::cout, line);
  last_drawn_ = now;
  recent_loss_ = 0;
  recent_steps_ = 0;
}

Progress::~Progress() { terminal::clear_line(std::cout); }

bool Progress::is_worth_a_line(Index epoch) const {
  return epoch % core::ceil_div(epochs_, 30) == 0 || epoch == epochs_ ||
         Clock::now() - last_epoch_line_ > std::chrono::seconds(2);
}

void Progress::finish_epoch(Index epoch, const std::string& results) {
  if (!is_worth_a_line(epoch)) return;
  terminal::clear_line(std::cout);
  std::cout << "epoch " << epoch << " done: " << results << std::endl;
  last_epoch_line_ = Clock::now();
}

}  // namespace tarn::training
