// While a product multiplies, it fetches what is upcoming. It must ask for a little at a time: many requests at once
// would fill the processor's queue, and it would wait just as it does for a load.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A walk through memory.
struct Cursor {
  static constexpr std::uintptr_t line = 64;

  void step() {
    prefetch_address(place);
    place += stride;
  }
  // As far as so many steps, for a loop that has no time for them.
  void leap(Index steps) {
    const std::uintptr_t end = place + stride * static_cast<std::uintptr_t>(steps);
    for (; place < end; place += line) prefetch_address(place);
    place = end;
  }

  std::uintptr_t place, stride;
};

// The tiles take turns at the two upcoming ranges.
class Lookahead {
 public:
  // `steps` is about how many all tiles take together.
  template <class T>
  Lookahead(const Product<T>& job, Index steps) {
    for (int i = 0; i < 2; ++i) {
      const auto [array, first, count] = job.upcoming[i];
      const Index bytes = count > 0 ? core::ceil_div(2 * count * Index{sizeof(T)}, steps) : 0;
      // With nothing to fetch, it stays at something that is at hand.
      cursors_[i] = {count > 0 ? address_of(array, first) : address_of(job.depth, 0),
                     std::min(static_cast<std::uintptr_t>(bytes), Cursor::line)};
    }
  }

  Cursor& for_next_tile() { return cursors_[turn_ ^= 1]; }

 private:
  Cursor cursors_[2];
  int turn_ = 1;
};

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
