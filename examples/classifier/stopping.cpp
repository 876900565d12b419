#include "stopping.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace classifier {
namespace {

std::atomic<int> received = 0;

void ask_to_stop(int signal) {
  received = signal;
  if (signal == SIGINT || signal == SIGTERM) std::signal(signal, SIG_DFL);
}

}  // namespace

void survive_lost_output() {
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGHUP, SIGPIPE, SIGXCPU}) {
    if (std::signal(signal, ask_to_stop) == SIG_IGN) std::signal(signal, SIG_IGN);  // As nohup asks.
  }
}

void catch_interrupts(bool on) {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, on ? ask_to_stop : SIG_DFL);
}

int stop_signal() { return received; }

}  // namespace classifier
