#pragma once

#include <tarn/core/shape.hpp>

#include <concepts>

namespace tarn {

/// How many threads an op may use. The default is `TARN_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores that
/// the process's affinity and container quota allow.
int num_threads();

/// Sets `num_threads`, from 1 to 256. Results are the same bits on any number.
void set_num_threads(int count);

namespace core {

class Deferred;

/// Switches that hold for one thread, and for the workers while they do that thread's work.
struct Modes {
  bool record = true;
  bool detect_anomaly = false;
  bool alone = false;  ///< The other threads have work of their own, so `parallel_for` does not call on them.
  Deferred* deferred =
      nullptr;           ///< Where ops note themselves, if they are put off. `parallel_for` does not pass it on.
  bool replays = false;  ///< Deferred ops are running.
  int no_grads = 0;      ///< How many NoGrad there are.
};

/// This thread's.
Modes& modes();

/// Puts this thread's Modes back at the end of a scope.
class ModesScope {
 public:
  ModesScope() = default;
  ModesScope(const ModesScope&) = delete;
  ModesScope& operator=(const ModesScope&) = delete;
  ~ModesScope() { modes() = outer; }

  const Modes outer = modes();
};

/// A borrowed callable. Unlike std::function it never allocates.
template <class... Args>
class Callback {
 public:
  template <std::invocable<Args...> F>
  Callback(const F& f)
      : target_(&f), call_([](const void* g, Args... args) { (*static_cast<const F*>(g))(args...); }) {}
  void operator()(Args... args) const { call_(target_, args...); }

 private:
  const void* target_;
  void (*call_)(const void*, Args...);
};

/// Calls `body(begin, end)` on ranges that together cover [0, count), on several threads if that pays. `cost` is
/// roughly the number of elements that one item touches. The first exception from `body` reaches the caller.
/// Where the ranges are cut depends on the thread count, so a result must not. Each range runs under the caller's Modes
/// and floating-point mode.
void parallel_for(Index count, Index cost, Callback<Index, Index> body);

/// What this thread's calls of `parallel_for` have cost so far.
struct SharedWork {
  /// How many times as quick as one thread all would be, if each had a core and the costs were exact.
  double speedup() const { return busiest > 0 ? total / busiest : 1; }

  double total = 0;
  double busiest = 0;  ///< The part of each call that fell to the thread with the most.
};
SharedWork shared_work();

}  // namespace core
}  // namespace tarn
