// Lines that redraw themselves on a terminal, and are plain lines elsewhere.
#pragma once

#include <tarn/core/shape.hpp>

#include <chrono>

namespace tarn::terminal {

bool is_terminal(const std::ostream& out);
void show(std::ostream& out, const std::string& line);
void clear_line(std::ostream& out);

/// Counts through a long job: in place on a terminal, and elsewhere with a line every few seconds.
class Tally {
 public:
  /// It is silent if `out` is null. Unless `at_once`, a job that is over within a second shows nothing.
  Tally(std::ostream* out, const char* job, Index total, bool at_once);
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally();

  void advance(Index count);

 private:
  std::ostream* out_;
  const char* job_;
  Index total_, done_ = 0;
  std::chrono::steady_clock::time_point next_line_;
};

}  // namespace tarn::terminal
