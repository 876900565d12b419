#include "progress.hpp"

#include <tarn/core/error.hpp>

#include <cmath>
#include <iomanip>
#include <iostream>

#include "../terminal/terminal.hpp"

namespace tarn::training {

nn::Scores score_with_tally(nn::Predictor predictor, const data::Part& part, std::ostream* out) {
  terminal::Tally tally(out, "scoring", part.size(), false);
  predictor.on_batch = [&](Index count) { tally.advance(count); };
  return predictor.score(part);
}

void Forecast::reach(double done) {
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  pace_ = seconds / (done - first_);
  // The first piece of work is slow, as the model is compiled for it. The clock starts again after it.
  if (!std::exchange(is_warm_, true) && done < total_ / 2) {
    first_ = done;
    start_ = Clock::now();
  } else if (total_ > 0 && (seconds > 1 || done - first_ > (total_ - first_) / 10)) {
    terminal::clear_line(std::cout);
    std::cout << "time          about " << duration_in_words(seconds_for(std::exchange(total_, 0) - first_))
              << std::endl;
  }
}

Progress::Progress(const Workload& workload, Index steps_done, const char* unit, bool forecasts)
    : unit_(unit),
      workload_(workload),
      forecast_(workload.until(steps_done), forecasts ? workload.total() : 0),
      step_(steps_done),
      on_terminal_(terminal::is_terminal(std::cout)) {}

void Progress::advance(Index examples, double loss) {
  const Index epoch = step_ / steps_per_epoch_ + 1;
  const Index done = step_++ % steps_per_epoch_ + 1;
  examples_ += examples;
  recent_loss_ += loss;
  ++recent_steps_;
  forecast_.reach(workload_.until(step_));
  const Clock::time_point now = Clock::now();
  const Index lines = steps_per_epoch_ >= 100 ? 4 : 1;
  const bool line_due =
      is_worth_a_line(epoch) && lines * done / steps_per_epoch_ > lines * (done - 1) / steps_per_epoch_;
  const bool was_long_silent = now - last_drawn_ > std::chrono::milliseconds(on_terminal_ ? 100 : 3000);
  if (!was_long_silent && (on_terminal_ || !line_due)) return;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const Index left =
      std::lround(forecast_.seconds_for(workload_.until(epochs_ * steps_per_epoch_) - workload_.until(step_)));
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
