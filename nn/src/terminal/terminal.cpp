#include "terminal.hpp"

#include <tarn/core/error.hpp>

#include <sys/ioctl.h>
#include <unistd.h>
#include <iostream>

namespace tarn::terminal {
namespace {

int descriptor_of(const std::ostream& out) {
  if (&out == &std::cout) return STDOUT_FILENO;
  return &out == &std::cerr ? STDERR_FILENO : -1;
}

std::size_t width_of(const std::ostream& out) {
  winsize size{};
  return ioctl(descriptor_of(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

bool is_terminal(const std::ostream& out) { return isatty(descriptor_of(out)) != 0; }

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
