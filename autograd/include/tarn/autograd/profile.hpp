#pragma once

#include <tarn/core/parallel.hpp>

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>

namespace tarn {

/// While one exists, it times the ops of this thread. Printing it gives a table, slowest op first.
class Profile {
 public:
  /// Of one op in one pass.
  struct Cost {
    std::int64_t calls = 0;
    double seconds = 0;
    core::SharedWork work{};  ///< How evenly the threads shared it. That is counted, and not timed.
  };
  /// Of one op in both passes.
  struct Row {
    Cost forward, backward;
  };

  [[nodiscard]] Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  /// By op. An op with an OpTimer includes those that it calls. One without, such as `mean`, shows as its parts.
  const std::map<std::string, Row, std::less<>>& rows() const { return rows_; }
  /// The time so far that is in no row, such as that of your own loops.
  double other_seconds() const;

 private:
  friend class OpTimer;
  std::map<std::string, Row, std::less<>> rows_;
  Profile* outer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now(), last_op_ended_ = start_;
};

/// Prints the table.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

/// Adds its lifetime to the thread's Profile, if there is one. Ops and their gradients are timed without one, so it is
/// for timing several as one. `to_dot` draws a box around those too.
class OpTimer {
 public:
  enum class Pass { forward, backward };

  [[nodiscard]] explicit OpTimer(std::string_view name, Pass pass = Pass::forward);
  OpTimer(const OpTimer&) = delete;
  OpTimer& operator=(const OpTimer&) = delete;
  ~OpTimer();

  /// Counts from the end of the op before. That is how `record` times a value that was computed before it was called.
  void start_at_last_op();

 private:
  Profile* profile_;
  Profile::Cost* cost_ = nullptr;
  std::chrono::steady_clock::time_point start_;
  core::SharedWork work_at_start_;
};

}  // namespace tarn
