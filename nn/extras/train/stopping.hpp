#pragma once

#include <mutex>

#include "../os/os.hpp"

namespace tarn::training {

/// While one exists, signals only ask runs to stop. The last one puts the program's own handlers back.
class StopRequests {
 public:
  StopRequests() {
    const std::lock_guard lock(mutex_);
    if (watchers_++ > 0) return;
    os::stop_signal = 0;
    restore_ = os::catch_stop_signals();
  }
  StopRequests(const StopRequests&) = delete;
  StopRequests& operator=(const StopRequests&) = delete;
  ~StopRequests() {
    const std::lock_guard lock(mutex_);
    if (--watchers_ == 0) restore_();
  }

  /// The signal that asked, or 0.
  static int signal() { return os::stop_signal; }

 private:
  static inline std::mutex mutex_;
  static inline int watchers_ = 0;
  static inline std::function<void()> restore_;
};

}  // namespace tarn::training
