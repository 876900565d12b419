#include "stopping.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace tarn::training {
namespace {

constexpr std::array watched{SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXCPU, SIGXFSZ};

std::atomic<int> received = 0;
std::mutex watchers_mutex;
int watchers = 0;
std::array<struct sigaction, watched.size()> earlier_actions;

void ask_to_stop(int signal) {
  received = signal;
  if (signal == SIGINT || signal == SIGTERM) std::signal(signal, SIG_DFL);
}

}  // namespace

StopRequests::StopRequests() {
  const std::lock_guard lock(watchers_mutex);
  if (watchers++ > 0) return;
  received = 0;
  for (std::size_t i = 0; i < watched.size(); ++i) {
    const int signal = watched[i];
    sigaction(signal, nullptr, &earlier_actions[i]);
    // nohup asks for that. A shell has its background jobs ignore SIGINT, but `kill -INT` should still stop them.
    const bool stays_ignored = earlier_actions[i].sa_handler == SIG_IGN && signal != SIGINT && signal != SIGTERM;
    std::signal(signal, stays_ignored || signal == SIGXFSZ ? SIG_IGN : ask_to_stop);
  }
}

StopRequests::~StopRequests() {
  const std::lock_guard lock(watchers_mutex);
  if (--watchers > 0) return;
  for (std::size_t i = 0; i < watched.size(); ++i) sigaction(watched[i], &earlier_actions[i], nullptr);
}

int StopRequests::signal() { return received; }

}  // namespace tarn::training
