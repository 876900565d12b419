// Pooling with a lane for each channel, so that all lanes have the same window.
#pragma once

#include "fast/pool/kernels/reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// The taps of one window: `count` of them in each of some rows, from `source` on.
template <class T>
struct Taps {
  const T* source;
  const Index* rows;
  const Index* rows_end;
  Index count;

  Index size() const { return (rows_end - rows) * count; }
};

template <class R, class T, int U>
void visit(R (&reducers)[U], const Slab<T>& slab, const Taps<T>& taps, Index corner = 0) {
  for (const Index* row = taps.rows; row != taps.rows_end; ++row) {
    const T* tap = taps.source + *row * (slab.list.row_pixels * slab.channels);
    Positions<T> position = splat<T>(corner + *row * slab.list.row_pixels);
    for (Index j = taps.count; j > 0; --j, tap += slab.step * slab.channels, position += splat<T>(slab.step)) {
      repeat<U>([&](int u) {
        // For routing, the position is the argmax of the tap.
        if constexpr (is<R, Route>) position = load(slab.positions + (tap - slab.source) + u * lanes<T>);
        // Sums are bound by their loads, and gain nothing.
        if (!is<R, Sum> && u * lanes<T> % 16 == 0) prefetch_ahead(tap + u * lanes<T>);
        reducers[u].add(load(tap + u * lanes<T>), position);
      });
    }
  }
}

// A sum of more taps than this is made from halves, which keeps it accurate.
inline constexpr Index longest_plain_sum = 64;

template <class T, int U>
TARN_KERNEL std::array<Vec<T>, U> sum_by_halves(const Slab<T>& slab, Taps<T> taps) {
  std::array<Vec<T>, U> totals;
  if (taps.size() <= longest_plain_sum) {
    Sum<T> sums[U];
    repeat<U>([&](int u) { sums[u].total = Vec<T>(0); });
    visit(sums, slab, taps);
    repeat<U>([&](auto u) { totals[u] = sums[u].total; });
    return totals;
  }
  Taps<T> rest = taps;
  if (taps.rows_end - taps.rows > 1) {
    rest.rows = taps.rows_end = taps.rows + (taps.rows_end - taps.rows) / 2;
  } else {
    taps.count /= 2;
    rest.count -= taps.count;
    rest.source += taps.count * slab.step * slab.channels;
  }
  totals = sum_by_halves<T, U>(slab, taps);
  const auto more = sum_by_halves<T, U>(slab, rest);
  repeat<U>([&](auto u) { totals[u] += more[u]; });
  return totals;
}

// Channels [first, end) of all pixels, in blocks of U vectors.
template <class R, class T, int U, bool LongSums>
TARN_KERNEL void sweep_channels(const Slab<T>& given, Index first, Index end) {
  const Divider<T> divided(given.divisor);
  Positions<T> hits(0);
  for_each_line(given, [&](const Slab<T>& slab, const Line<T>& line) {
    for (Index c = first; c < end; c += U * lanes<T>) {
      const Index lanes_used = end - c - (U - 1) * lanes<T>;  // In the last vector.
      for (Index w = 0; w < slab.columns; ++w) {
        const core::Window window = slab.windows[w];
        const Taps<T> taps{line.source + window.first * slab.channels + c, line.rows, line.rows_end, window.count};
        const Index corner = slab.origin + window.first;
        R reducers[U];
        if constexpr (LongSums) {
          const auto totals = sum_by_halves<T, U>(given, taps);
          repeat<U>([&](auto u) { reducers[u].total = totals[u]; });
        } else {
          const Index start = is<R, MaxWithIndex> ? corner + *line.rows * slab.list.row_pixels : line.position + w;
          repeat<U>([&](int u) { reducers[u].start(splat<T>(start)); });
          visit(reducers, slab, taps, corner);
          if constexpr (is<R, Route>) {
            if (taps.size() == 0) repeat<U>([&](int u) { reducers[u].total = Vec<T>(0); });  // Not -0.
          }
        }
        if constexpr (is<R, Sum>) repeat<U>([&](int u) { reducers[u].total = divided(reducers[u].total); });
        repeat<U>([&](int u) {
          const Index at = line.target + w * slab.channels + c + u * lanes<T>;
          const Index count = u + 1 < U ? lanes<T> : lanes_used;
          store(slab.target + at, reducers[u].value(), count);
          if constexpr (is<R, MaxWithIndex>) store_argmax(slab.argmax, at, reducers[u].winner, count);
          if constexpr (is<R, Route>)
            hits += u + 1 < U ? reducers[u].hits
                              : only_where(lane_numbers<Position<T>>() < splat<T>(lanes_used), reducers[u].hits);
        });
      }
    }
  });
  if constexpr (is<R, Route>) *given.hits += total_of<T>(hits);
}

template <class R, class T>
void pool_channels(const Slab<T>& slab) {
  const auto sweep = [&]<int U>(Index first, Index end) {
    if constexpr (is<R, Sum>) {
      if (slab.list.most * slab.most_taps > longest_plain_sum) return sweep_channels<R, T, U, true>(slab, first, end);
    }
    sweep_channels<R, T, U, false>(slab, first, end);
  };
  // A sum takes one register, so its blocks can be wider, which reads memory in longer pieces.
  Index first = slab.first_channel;
  const auto blocks_of = [&]<int U>() {
    const Index end =
        std::min(first + core::ceil_div(slab.end_channel - first, lanes<T>) / U * U * lanes<T>, slab.end_channel);
    if (end > first) sweep.template operator()<U>(std::exchange(first, end), end);
  };
  if constexpr (is<R, Sum>) blocks_of.template operator()<8>();
  blocks_of.template operator()<4>();
  with_constant<3>(core::ceil_div(slab.end_channel - first, lanes<T>), blocks_of);
}

template <class T>
TARN_KERNEL void by_channels(Reducer reducer, const Slab<T>& slab) {
  if (reducer == Reducer::route) pool_channels<Route<T>>(slab);
  with_reducer<T>(reducer, [&]<class R>() { pool_channels<R>(slab); });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
