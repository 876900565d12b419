// A small thread pool in which the caller waits only for workers that have joined its job. A worker that has lost
// its core to another process therefore delays nobody, which a barrier at the end of each loop would.
#include <tarn/core/error.hpp>
#include <tarn/core/os.hpp>
#include <tarn/core/parallel.hpp>

#include <atomic>
#include <cfenv>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tarn {
namespace {

constexpr int most_threads = 256;
constexpr Index least_piece_cost = 8192;  // Smaller pieces take less time than handing them over does.
constexpr Index pieces_per_thread = 4;

std::atomic<int> chosen_threads = 0;

// 0 unless `value` is a positive whole number.
int positive_number(std::string_view value) {
  int number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  return error == std::errc() && end == value.data() + value.size() ? std::max(number, 0) : 0;
}

int default_thread_count() {
  if (const char* value = std::getenv("TARN_NUM_THREADS"); value != nullptr && *value != '\0') {
    check(positive_number(value) > 0, "TARN_NUM_THREADS: needs a positive whole number, got '", value, "'");
    return positive_number(value);
  }
  // Cluster schedulers set this one. It is not ours to refuse, and may hold a list.
  if (const char* value = std::getenv("OMP_NUM_THREADS"); value != nullptr && positive_number(value) > 0) {
    return positive_number(value);
  }
  return std::max(core::os::core_count(), 1);
}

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
  do {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
#ifdef __x86_64__
      _mm_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

class Pool {
 public:
  // Returns false, having done nothing, if another job has the pool.
  bool try_run(Index count, Index pieces, int threads, core::Callback<Index, Index> body) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    hire(threads - 1);
    job_ = {&body, count, pieces, threads, core::modes(), {}};
    for (int t = 0; t < threads; ++t) queue(t).store(first_piece(t), std::memory_order_relaxed);
    door_ += open;
    ++jobs_;
    core::os::wake_all(jobs_);

    work(0);
    door_ -= open;
    while (!spin_until([&] { return door_ == 0; })) {
      if (const int inside = door_; inside != 0) core::os::wait_while(door_, inside);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Job {
    const core::Callback<Index, Index>* body;
    Index count, pieces;
    int threads;
    core::Modes modes;
    FloatMode float_mode;
  };
  struct alignas(64) Queue {
    std::atomic<Index> next;
  };
  static constexpr int open = 1 << 16;

  std::atomic<Index>& queue(int thread) { return queues_[static_cast<std::size_t>(thread)].next; }
  Index first_piece(int thread) const { return job_.pieces * thread / job_.threads; }
  Index first_item(Index piece) const {
    return job_.count / job_.pieces * piece + std::min(piece, job_.count % job_.pieces);
  }

  void hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give. Those that exist take over the missing ones' queues.
    }
  }

  void serve(int self) {
    bool needed = true;
    for (int seen = 0;;) {
      if (!needed || !spin_until([&] { return jobs_ != seen; })) core::os::wait_while(jobs_, seen);
      seen = jobs_;
      if (++door_ > open) {
        needed = self < job_.threads;
        core::modes() = job_.modes;
        job_.float_mode.adopt();
        if (needed) work(self);
      }
      if (--door_ == 0) core::os::wake_all(door_);
    }
  }

  // Own pieces come first, so that successive ops find their data in the same core's cache.
  void work(int self) {
    for (int i = 0; i < job_.threads; ++i) {
      const int owner = (self + i) % job_.threads;
      for (Index piece = queue(owner)++; piece < first_piece(owner + 1) && !failed_; piece = queue(owner)++) {
        try {
          (*job_.body)(first_item(piece), first_item(piece + 1));
        } catch (...) {
          if (!failed_.exchange(true)) error_ = std::current_exception();
        }
      }
    }
  }

  std::array<Queue, most_threads> queues_{};
  std::atomic<int> jobs_ = 0;  // Changes with each new job.
  std::atomic<int> door_ = 0;  // The number of workers inside, plus `open` while they may enter.
  Job job_{};
  std::atomic<bool> taken_ = false, failed_ = false;
  std::exception_ptr error_;
  int workers_ = 0;
};

}  // namespace

core::Modes& core::modes() {
  thread_local Modes current;
  return current;
}

int num_threads() {
  if (const int chosen = chosen_threads; chosen > 0) return chosen;
  static const int fallback = std::min(default_thread_count(), most_threads);
  return fallback;
}

void set_num_threads(int count) {
  check(count >= 1 && count <= most_threads, "set_num_threads: needs 1 to ", most_threads, " threads, got ", count);
  chosen_threads = count;
}

void core::parallel_for(Index count, Index cost, Callback<Index, Index> body) {
  if (count <= 0) return;
  if (modes().deferred != nullptr) {
    // Which ops are noted, and in what order, must not depend on the threads.
    const ModesScope scope;
    modes().deferred = nullptr;
    return parallel_for(count, cost, body);
  }
  const Index worthwhile = cost >= least_piece_cost ? count : count / (least_piece_cost / std::max<Index>(cost, 1));
  const Index threads = std::min<Index>(num_threads(), worthwhile);
  if (threads > 1 && !modes().alone) {
    static auto* const pool = new Pool;  // Never destroyed: its workers outlive main.
    const Index pieces = threads * std::min(worthwhile / threads, pieces_per_thread);
    if (pool->try_run(count, pieces, static_cast<int>(threads), body)) return;
  }
  body(0, count);
}

}  // namespace tarn
