// A small thread pool in which the caller waits only for workers that have joined its job. A worker that has lost
// its core to another process therefore delays nobody, which a barrier at the end of each loop would.
#pragma once

#include <tarn/core/compiler.hpp>
#include <tarn/core/os.hpp>
#include <tarn/core/parallel.hpp>

#include <cfenv>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>
#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tarn::core {

// A thread's rounding direction, and whether it flushes denormals to zero.
class FloatMode {
 public:
#ifdef __x86_64__  // A whole fenv_t takes longer to save and load than a small job takes to hand over.
  void adopt() const {
    if (std::fegetround() != rounding_) std::fesetround(rounding_);
    if (_mm_getcsr() != control_) _mm_setcsr(control_);
  }

 private:
  int rounding_ = std::fegetround();
  unsigned control_ = _mm_getcsr();
#else
  FloatMode() { std::fegetenv(&environment_); }
  void adopt() const { std::fesetenv(&environment_); }

 private:
  std::fenv_t environment_{};
#endif
};

// Polls for a short while, offering the core to others on the way. Returns whether `ready` came true.
template <class Ready>
bool spin_until(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  int polls = 1024;  // The gaps between a network's ops are over before the first offer, which takes a microsecond.
  do {
    for (int i = std::exchange(polls, 128); i > 0; --i) {
      if (ready()) return true;
#ifdef __x86_64__
      _mm_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

class ThreadPool {
 public:
  static constexpr int most_threads = 256;

  // Returns false, having done nothing, if another job has the pool.
  bool try_run(Index count, int pieces, int threads, Callback<Index, Index> body) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    start_workers(threads - 1);
    job_ = {body, count, pieces, threads, modes(), {}};
    for (int t = 0; t < threads; ++t) queue(t).store(first_piece(t), std::memory_order_relaxed);
    door_ += open;
    ++jobs_;
    os::wake_all(jobs_);

    work(0);
    door_ -= open;
    while (!spin_until([&] { return door_ == 0; })) {
      if (const int inside = door_; inside != 0) os::wait_while(door_, inside);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    if (error) failed_.store(false, std::memory_order_relaxed);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Job {
    std::optional<Callback<Index, Index>> body;
    Index count;
    int pieces, threads;
    Modes caller_modes;
    FloatMode float_mode;
  };
  struct alignas(64) Queue {
    std::atomic<Index> next;
  };
  static constexpr int open = 1 << 16;

  std::atomic<Index>& queue(int thread) { return queues_[static_cast<std::size_t>(thread)].next; }
  Index first_piece(int thread) const { return Index{job_.pieces} * thread / job_.threads; }
  Index first_item(Index piece) const {
    return job_.count / job_.pieces * piece + std::min(piece, job_.count % job_.pieces);
  }

  void start_workers(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&ThreadPool::serve, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give. Those that exist take over the missing ones' queues.
    }
  }

  void serve(int self) {
    bool needed = true;
    for (int seen = 0;;) {
      if (!needed || !spin_until([&] { return jobs_ != seen; })) os::wait_while(jobs_, seen);
      seen = jobs_;
      TARN_PREFETCH(&job_);  // Both come from the caller's core, and can travel together with the door.
      TARN_PREFETCH(&queue(self), 1);
      if (++door_ > open) {
        needed = self < job_.threads;
        modes() = job_.caller_modes;
        job_.float_mode.adopt();
        if (needed) work(self);
      }
      if (--door_ == 0) os::wake_all(door_);
    }
  }

  // Own pieces come first, so that successive ops find their data in the same core's cache.
  void work(int self) {
    for (int i = 0; i < job_.threads; ++i) {
      const int owner = (self + i) % job_.threads;
      for (Index piece = queue(owner)++; piece < first_piece(owner + 1) && !failed_; piece = queue(owner)++) {
        try {
          job_.body.value()(first_item(piece), first_item(piece + 1));
        } catch (...) {
          if (!failed_.exchange(true)) error_ = std::current_exception();
        }
      }
    }
  }

  std::array<Queue, most_threads> queues_{};
  // Each is on a cache line of its own, so that a thread which polls one does not hold up the use of another.
  alignas(64) std::atomic<int> jobs_ = 0;  // Changes with each new job.
  alignas(64) std::atomic<int> door_ = 0;  // The number of workers inside, plus `open` while they may enter.
  alignas(64) Job job_{};
  alignas(64) std::atomic<bool> taken_ = false;
  alignas(64) std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  int workers_ = 0;
};

}  // namespace tarn::core
