#pragma once

#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

/// The widest vector's. A narrower level takes a group in several steps, and so shares no cache line between threads.
inline constexpr Index group_width = 16;

/// The lines along one axis of an array that is dense in `order`: as (outer, length, inner) in memory. They are handed
/// out in groups: one contiguous line, or `width` that lie side by side.
struct LineGroups {
  LineGroups(const Array& x, int axis) : order(x.memory_order()), length(x.shape()[axis]) {
    const Index* place = std::find(order.begin(), order.end(), axis);
    for (const Index* other = order.begin(); other != order.end(); ++other) {
      if (other != place) (other < place ? outer : inner) *= x.shape()[*other];
    }
    width = inner == 1 ? 1 : group_width;
    per_outer = ceil_div(inner, width);
  }

  Index count() const { return outer * per_outer; }

  /// Calls body(lines, their outer index, their first inner one) for groups [begin, end), in as few calls as it can.
  template <class Body>
  void each(Index begin, Index end, Body body) const {
    if (inner == 1) return body(kernels::Lines{end - begin, length, 1}, begin, Index{0});
    while (begin < end) {
      const Index first = begin % per_outer;
      const Index groups = std::min(end - begin, per_outer - first);
      body(kernels::Lines{std::min(groups * width, inner - first * width), length, inner}, begin / per_outer,
           first * width);
      begin += groups;
    }
  }

  /// Calls body(lines, their offset) for all, in parallel. `cost` is that of one element.
  template <class Body>
  void run(Index cost, Body body) const {
    parallel_for(count(), cost * length * std::min(width, inner), [&](Index begin, Index end) {
      each(begin, end, [&](kernels::Lines lines, Index o, Index i) { body(lines, o * length * inner + i); });
    });
  }

  Shape order;
  Index outer = 1, length, inner = 1, width, per_outer;
};

}  // namespace tarn::core::fast
