// Pooling of one long window of a plane at a time, with the lanes along its rows.
#pragma once

#include "fast/pool/kernels/reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Gives n values to four reducers in turn.
template <class R, class T>
void scan(R (&parts)[4], const T* values, Index n) {
  const Positions<T> unused(0);
  Index i = 0;
  const auto add = [&](R& part, const T* from) {
    prefetch_ahead(from);
    part.add(load(from), unused);
  };
  for (; i + 4 * lanes<T> <= n; i += 4 * lanes<T>) repeat<4>([&](int u) { add(parts[u], values + i + u * lanes<T>); });
  for (; i + lanes<T> <= n; i += lanes<T>) add(parts[0], values + i);
  if (i < n) parts[1].add(or_neutral<R>(lane_numbers<T>() < static_cast<T>(n - i), load(values + i)), unused);
}

// Partial sums go into a double after some dozens of steps, which keeps the total accurate.
template <class T>
double window_sum(const Line<T>& line, Index pitch, const T* corner, Index count) {
  constexpr Index batch = 128 * lanes<T>;
  Sum<T> parts[4];
  repeat<4>([&](int u) { parts[u].total = Vec<T>(0); });
  const auto collect = [&] {
    const Vec<T> all = (parts[0].total + parts[1].total) + (parts[2].total + parts[3].total);
    repeat<4>([&](int u) { parts[u].total = Vec<T>(0); });
    return fold(all, [](Vec<T> a, Vec<T> b) { return a + b; });
  };
  double total = 0;
  Index pending = 0;
  for (const Index* row = line.rows; row != line.rows_end; ++row) {
    for (Index i = 0; i < count; i += batch) {
      const Index n = std::min(batch, count - i);
      scan(parts, corner + *row * pitch + i, n);
      if ((pending += n + 4 * lanes<T>) > batch) total += collect(), pending = 0;
    }
  }
  return total + collect();
}

template <class T>
T window_max(const Line<T>& line, Index pitch, const T* corner, Index count) {
  Max<T> parts[4];
  repeat<4>([&](int u) { parts[u].start(Positions<T>(0)); });
  for (const Index* row = line.rows; row != line.rows_end; ++row) scan(parts, corner + *row * pitch, count);
  if (!xsimd::all(parts[0].no_nan & parts[1].no_nan & parts[2].no_nan & parts[3].no_nan)) return not_a_number<T>;
  const auto greater = [](Vec<T> a, Vec<T> b) { return max_or_second(a, b); };
  return fold(greater(greater(parts[0].best, parts[1].best), greater(parts[2].best, parts[3].best)), greater);
}

// Where the first value equal to `best` is, or the last NaN if `best` is one.
template <class T>
Index find_winner(const Line<T>& line, Index pitch, const T* corner, Index count, T best) {
  if (std::isnan(best)) {
    for (const Index* row = line.rows_end - 1;; --row) {
      for (Index at = *row * pitch + count - 1; at >= *row * pitch; --at) {
        if (std::isnan(corner[at])) return at;
      }
    }
  }
  // A minimum over all of a batch is quicker than the mispredicted branch of stopping at the first.
  constexpr Index batch = 32 * lanes<T>;
  const auto less = [](Positions<T> a, Positions<T> b) { return xsimd::min(a, b); };
  for (const Index* row = line.rows;; ++row) {
    for (Index start = 0; start < count; start += batch) {
      const Index n = std::min(batch, count - start);
      const T* values = corner + *row * pitch + start;
      Positions<T> found = splat<T>(batch);
      Index i = (n - 1) & -lanes<T>;
      for (Positions<T> at = splat<T>(i); i >= 0; i -= lanes<T>, at -= splat<T>(lanes<T>))
        found = select(mask_as<Position<T>>(load(values + i) == best), at, found);
      const Index first = fold(found + lane_numbers<Position<T>>(), less);
      if (first < n) return *row * pitch + start + first;
    }
  }
}

template <class R, class T>
TARN_KERNEL void pool_taps(const Slab<T>& given) {
  for_each_line(given, [](const Slab<T>& slab, const Line<T>& line) {
    for (Index w = 0; w < slab.columns; ++w) {
      const core::Window window = slab.windows[w];
      const Index pitch = slab.list.row_pixels;
      const T* corner = line.source + window.first;
      T& result = slab.target[line.target + w];
      if constexpr (is<R, Sum>) {
        result = static_cast<T>(window_sum(line, pitch, corner, window.count) / slab.divisor);
      } else {
        result = window_max(line, pitch, corner, window.count);
        if (is<R, Max> && result != 0) continue;  // Of 0 and -0, the first must win.
        const Index at = find_winner(line, pitch, corner, window.count, result);
        result = corner[at];
        const Index position = slab.origin + window.first + at;
        if (slab.argmax.narrow != nullptr) slab.argmax.narrow[line.target + w] = static_cast<Position<T>>(position);
        if (slab.argmax.wide != nullptr) slab.argmax.wide[line.target + w] = position;
      }
    }
  });
}

template <class T>
TARN_KERNEL void by_taps(Reducer reducer, const Slab<T>& slab) {
  with_reducer<T>(reducer, [&]<class R>() { pool_taps<R>(slab); });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
