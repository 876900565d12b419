// How many threads there are, and how many of them a loop is worth.
#include <tarn/core/error.hpp>
#include <tarn/core/os.hpp>
#include <tarn/core/parallel.hpp>

#include <charconv>
#include <cstdlib>

#include "runtime/thread_pool.hpp"

namespace tarn {
namespace {

constexpr int most_threads = core::ThreadPool::most_threads;
constexpr Index least_piece_cost = 8192;  // Smaller pieces take less time than handing them over does.
// More pieces even out the threads' times, but one that another thread takes finds nothing in that one's cache.
constexpr Index least_costs_in_piece = 8;
constexpr Index fewest_pieces_per_thread = 2, most_pieces_per_thread = 16;

std::atomic<int> chosen_threads = 0;

thread_local core::SharedWork work_so_far;

// For a loop of this cost in all, which is worth so many pieces at the most.
int count_pieces(double cost, Index most, Index threads) {
  const double affordable = cost / static_cast<double>(threads * least_costs_in_piece * least_piece_cost);
  const double wanted = std::clamp<double>(affordable, fewest_pieces_per_thread, most_pieces_per_thread);
  return static_cast<int>(threads * std::min(most / threads, static_cast<Index>(wanted)));
}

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
  const bool is_shared = threads > 1 && !modes().alone;
  const double each = static_cast<double>(std::max<Index>(cost, 1));
  work_so_far.total += each * static_cast<double>(count);
  work_so_far.busiest += each * static_cast<double>(is_shared ? ceil_div(count, threads) : count);
  const SharedWork counted = work_so_far;  // Loops inside the body are a part of this one's cost.

  static auto* const pool = new ThreadPool;  // Never destroyed: its workers outlive main.
  const auto pieces = [&] { return count_pieces(each * static_cast<double>(count), worthwhile, threads); };
  if (!is_shared || !pool->try_run(count, pieces(), static_cast<int>(threads), body)) body(0, count);
  work_so_far = counted;
}

core::SharedWork core::shared_work() { return work_so_far; }

}  // namespace tarn
