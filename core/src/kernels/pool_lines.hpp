// Pooling across rows, with the lanes along them.
#pragma once

#include "reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Lines are done in order and in blocks of U vectors, of which the last may spill into the next line.
template <class R, class T, int U>
TARN_KERNEL void sweep_lines(const Lines<T>& given) {
  const Lines<T> job = given;  // A copy that stores cannot alias.
  const Index end = job.units * job.list.lines * job.width;
  const Index last_block = (core::ceil_div(job.width, lanes<T>) - U) * lanes<T>;
  Index line_start = 0;
  for (Index unit = 0; unit < job.units; ++unit) {
    for (Index line = 0; line < job.list.lines; ++line, line_start += job.width) {
      const Index* first = job.list.rows + job.list.starts[line];
      const Index* last = job.list.rows + job.list.starts[line + 1];
      // The last block overlaps the one before, if it must.
      for (Index next = 0; next < job.width; next += U * lanes<T>) {
        const Index column = std::min(next, last_block);
        const auto each_tap = [&](Index row, auto use) {
          const Index at = (unit * job.list.source_rows + row) * job.width + column;
          repeat<U>([&](int u) {
            Cells<T> position = cells<T>(job.origin + row * job.list.row_pixels);
            if constexpr (is<R, MaxWithIndex>) position += load(job.positions + at + u * lanes<T>);
            use(u, load(job.source + at + u * lanes<T>), position);
          });
        };
        R reducers[U];
        repeat<U>([&](int u) { reducers[u].start(Cells<T>(0)); });
        if (first != last) {
          each_tap(*first,
                   [&](int u, Vec<T> v, Cells<T> position) { reducers[u].start(position), reducers[u].begin(v); });
          for (const Index* row = first + 1; row != last; ++row) {
            each_tap(*row, [&](int u, Vec<T> v, Cells<T> position) { reducers[u].add(v, position); });
          }
        }
        repeat<U>([&](int u) {
          const Index at = line_start + column + u * lanes<T>;
          const Index room = u + 1 < U ? lanes<T> : end - at;
          store(job.target + at, reducers[u].value(), room);
          if constexpr (is<R, MaxWithIndex>) store_winners(job.winners, at, reducers[u].winner, room);
        });
      }
    }
  }
}

template <class R, class T>
void pool_lines(const Lines<T>& job) {
  const Index vectors = core::ceil_div(job.width, lanes<T>);
  with_constant<4>(core::ceil_div(vectors, core::ceil_div(vectors, 4)), [&]<int U>() { sweep_lines<R, T, U>(job); });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
