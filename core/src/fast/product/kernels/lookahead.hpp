// While a product multiplies, it fetches what is upcoming. It asks for one line in each step of a tile: many requests
// at once would fill the processor's queue, and it would wait just as it does for a load.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Some lines of memory in a row.
struct CacheLines {
  static constexpr Index bytes = 64;

  void fetch(Index line) const { prefetch_address(first + static_cast<std::uintptr_t>(line * bytes)); }
  void fetch_all() const {
    for (Index line = 0; line < count; ++line) fetch(line);
  }

  std::uintptr_t first = 0;
  Index count = 0;
};

// Shares out the two upcoming ranges among the tiles, which take turns at them.
class Lookahead {
 public:
  // A tile has about so many vectors of sums.
  template <class T>
  Lookahead(const Product<T>& job, Index sums_in_tile) {
    for (int i = 0; i < 2; ++i) {
      const auto [array, first, count] = job.upcoming[i];
      if (count == 0) continue;
      const Index turns = core::ceil_div(job.m * core::ceil_div(job.n, lanes<T>), 2 * sums_in_tile);
      const Index lines = core::ceil_div(count * Index{sizeof(T)}, turns * CacheLines::bytes);
      next_[i] = {address_of(array, first), std::min(lines, job.k)};
    }
  }

  CacheLines for_next_tile() {
    const CacheLines lines = next_[turn_];
    next_[turn_].first += static_cast<std::uintptr_t>(lines.count * CacheLines::bytes);
    turn_ = 1 - turn_;
    return lines;
  }

 private:
  CacheLines next_[2];
  int turn_ = 0;
};

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
