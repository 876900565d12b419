#include "terminal.hpp"

#include <tarn/core/error.hpp>

#include <iostream>

#include "../os/os.hpp"

namespace tarn::terminal {
namespace {

std::optional<int> columns_of(const std::ostream& out) {
  if (&out == &std::cout) return os::terminal_columns(stdout);
  return &out == &std::cerr ? os::terminal_columns(stderr) : std::nullopt;
}

std::size_t width_of(const std::ostream& out) {
  const int columns = columns_of(out).value_or(0);
  return columns > 0 ? static_cast<std::size_t>(columns) : 80;
}

}  // namespace

bool is_terminal(const std::ostream& out) { return columns_of(out).has_value(); }

void show(std::ostream& out, const std::string& line) {
  out << (is_terminal(out) ? "\r" + line.substr(0, width_of(out) - 1) + "\033[K" : line + "\n") << std::flush;
}

void clear_line(std::ostream& out) {
  if (is_terminal(out)) out << "\r\033[K" << std::flush;
}

Tally::Tally(std::ostream* out, const char* job, Index total, bool at_once)
    : out_(out),
      job_(job),
      total_(total),
      next_line_(std::chrono::steady_clock::now() + std::chrono::seconds(at_once ? 0 : 1)) {
  advance(0);
}

Tally::~Tally() {
  if (out_ != nullptr) clear_line(*out_);
}

void Tally::advance(Index count) {
  done_ += count;
  const auto now = std::chrono::steady_clock::now();
  if (out_ == nullptr || now < next_line_) return;
  show(*out_, text(job_, ": ", done_, " of ", total_));
  next_line_ = now + std::chrono::milliseconds(is_terminal(*out_) ? 100 : 3000);
}

}  // namespace tarn::terminal
