// Pooling of one large window at a time, with the lanes along its rows.
#pragma once

#include "pool_tile.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Calls add(u, vector) for all of the box, with u going round four chains. Lanes past a row's end hold `neutral`.
template <class T, class Add>
void scan(const Box<T>& box, T neutral, Add add) {
  const Index n = box.count[2];
  const Mask<T> in_tail = lane_numbers<T>() < static_cast<T>(n % lanes<T>);
  for (Index d = 0; d < box.count[0]; ++d) {
    for (Index h = 0; h < box.count[1]; ++h) {
      const T* row = box.data + d * box.slice_pitch + h * box.row_pitch;
      Index i = 0;
      for (; i + 4 * lanes<T> <= n; i += 4 * lanes<T>) repeat<4>([&](int u) { add(u, load(row + i + u * lanes<T>)); });
      for (; i + lanes<T> <= n; i += lanes<T>) add(0, load(row + i));
      if (i < n) add(1, select(in_tail, load(row + i), Vec<T>(neutral)));
    }
  }
}

template <class T>
TARN_KERNEL T box_sum(const Box<T>& box) {
  if (box.count[0] * box.count[1] * box.count[2] > 2 * longest_plain_sum * lanes<T>) {
    Taps first{0, 0, box.count};
    const Taps second = split(first, {box.slice_pitch, box.row_pitch, 1});
    return box_sum<T>({box.data, first.count, box.slice_pitch, box.row_pitch}) +
           box_sum<T>({box.data + second.offset, second.count, box.slice_pitch, box.row_pitch});
  }
  Vec<T> sums[4] = {Vec<T>(0), Vec<T>(0), Vec<T>(0), Vec<T>(0)};
  scan(box, T(0), [&](int u, Vec<T> v) { sums[u] += v; });
  return fold((sums[0] + sums[1]) + (sums[2] + sums[3]), [](Vec<T> a, Vec<T> b) { return a + b; });
}

// Where the first value equal to `best` is, or the last NaN if `best` is one.
template <class T>
Index find_winner(const Box<T>& box, T best) {
  Index last_nan = 0;
  for (Index d = 0; d < box.count[0]; ++d) {
    for (Index h = 0; h < box.count[1]; ++h) {
      const Index start = d * box.slice_pitch + h * box.row_pitch;
      for (Index i = 0; i < box.count[2]; i += lanes<T>) {
        const Vec<T> v = load(box.data + start + i);
        const Mask<T> found = (v == best) | xsimd::isnan(v);
        if (!xsimd::any(found)) continue;
        for (Index at = start + i; at < start + std::min(i + lanes<T>, box.count[2]); ++at) {
          if (box.data[at] == best) return at;
          if (std::isnan(box.data[at])) last_nan = at;
        }
      }
    }
  }
  return last_nan;
}

template <class T>
TARN_KERNEL T box_max(const Box<T>& box, Index* winner) {
  Max<T> parts[4];
  repeat<4>([&](int u) { parts[u] = {Vec<T>(-infinity<T>), Mask<T>(false)}; });
  scan(box, -infinity<T>, [&](int u, Vec<T> v) { parts[u].add(v); });
  repeat<3>([&](int u) {
    parts[0].best = max_or_second(parts[u + 1].best, parts[0].best);
    parts[0].saw_nan = parts[0].saw_nan | parts[u + 1].saw_nan;
  });
  const T best = xsimd::any(parts[0].saw_nan) ? not_a_number<T> : fold(parts[0].best, max_or_second<T>);
  if (winner == nullptr && best != 0) return best;  // Of 0 and -0, the first must win.
  const Index at = find_winner(box, best);
  if (winner != nullptr) *winner = at;
  return box.data[at];
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
