// Pooling with one lane for each channel or plane: a loop over windows, and four reducers to put in it.
#pragma once

#include "simd.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A window's taps: where the first lies in the source and in its plane, and how many there are on each axis.
struct Taps {
  Index offset, position;
  Triple count;
};

// The target pixel that a reducer works on.
template <class T>
struct Pixel {
  Index offset, lane, position;
  T divisor;
};

// A tap wins if it is greater or NaN: so the first of equal values wins, and the last NaN.
template <class T>
struct Winner {
  Vec<T> value;
  Vec<Cell<T>> position;

  void challenge(Vec<T> v, Vec<Cell<T>> at) {
    const Mask<T> wins = (v > value) | xsimd::isnan(v);
    value = select(wins, v, value);
    position = from_bits<Cell<T>>(select(wins, from_bits<T>(at.data), from_bits<T>(position.data)).data);
  }
};

template <class T>
void store(const WinnerSink<T>& sink, Index offset, Vec<Cell<T>> positions, Index n) {
  if (sink.narrow != nullptr) store(sink.narrow + offset, positions, n);
  if (sink.wide != nullptr) store(sink.wide + offset, positions, n);
}

template <class T>
Vec<Cell<T>> cells(Index value) { return Vec<Cell<T>>(static_cast<Cell<T>>(value)); }

// A reducer holds one vector of lanes. It is started, given each tap, and asked for its result.
template <class T>
struct Max {
  Vec<T> best;
  Mask<T> saw_nan;

  void start(const Tile<T>&, const Pixel<T>&, Index) { *this = {Vec<T>(-infinity<T>), Mask<T>(false)}; }
  void add(const Tile<T>& tile, Index offset, Index) { add(load(tile.source.data + offset)); }
  void add(Vec<T> v) {
    best = max_or_second(v, best);
    saw_nan = saw_nan | xsimd::isnan(v);
  }
  Vec<T> value() const { return select(saw_nan, Vec<T>(not_a_number<T>), best); }
  Vec<T> result(const Tile<T>&, const Pixel<T>&, Index) const { return value(); }
};

template <class T>
struct MaxWithIndex {
  Winner<T> winner;

  void start(const Tile<T>&, const Pixel<T>&, Index position) { winner = {Vec<T>(-infinity<T>), cells<T>(position)}; }
  void add(const Tile<T>& tile, Index offset, Index position) {
    winner.challenge(load(tile.source.data + offset), cells<T>(position));
  }
  Vec<T> result(const Tile<T>& tile, const Pixel<T>& pixel, Index n) const {
    store(tile.winners, pixel.offset, winner.position + load(tile.origins + pixel.lane), n);
    return winner.value;
  }
};

template <class T>
struct Sum {
  Vec<T> total;

  void start(const Tile<T>&, const Pixel<T>&, Index) { total = Vec<T>(0); }
  void add(const Tile<T>& tile, Index offset, Index) { total += load(tile.source.data + offset); }
  Vec<T> result(const Tile<T>&, const Pixel<T>& pixel, Index) const { return total / pixel.divisor; }
};

template <class T>
struct Route {
  Vec<T> total;
  Vec<Cell<T>> here;

  void start(const Tile<T>& tile, const Pixel<T>& pixel, Index) {
    *this = {Vec<T>(0), load(tile.origins + pixel.lane) + cells<T>(pixel.position)};
  }
  void add(const Tile<T>& tile, Index offset, Index) {
    total += only_where(mask_as<T>(load(tile.routes + offset) == here), load(tile.source.data + offset));
  }
  Vec<T> result(const Tile<T>&, const Pixel<T>&, Index) const { return total; }
};

// Gives the reducers each tap in row-major order. `step` and `jump` lead to the next tap in the source and the plane.
template <class T, class Reducer, int U>
void visit(Reducer (&reducers)[U], const Tile<T>& tile, const Taps& taps, const Triple& step, const Triple& jump) {
  for (Index d = 0; d < taps.count[0]; ++d) {
    for (Index h = 0; h < taps.count[1]; ++h) {
      Index offset = taps.offset + d * step[0] + h * step[1];
      Index position = taps.position + d * jump[0] + h * jump[1];
      for (Index w = taps.count[2]; w > 0; --w, offset += step[2], position += jump[2]) {
        repeat<U>([&](int u) { reducers[u].add(tile, offset + u * lanes<T>, position); });
      }
    }
  }
}

// A sum of more taps than this is made from halves, which keeps it accurate.
constexpr Index longest_plain_sum = 64;

// Cuts the outermost axis that has more than one tap, and returns the second half.
inline Taps split(Taps& taps, const Triple& step) {
  const std::size_t axis = taps.count[0] > 1 ? 0 : taps.count[1] > 1 ? 1 : 2;
  Taps second = taps;
  taps.count[axis] /= 2;
  second.count[axis] -= taps.count[axis];
  second.offset += taps.count[axis] * step[axis];
  return second;
}

template <class T, int U>
TARN_KERNEL std::array<Vec<T>, U> sum_by_halves(const Tile<T>& tile, Taps taps, Triple step) {
  std::array<Vec<T>, U> totals;
  if (taps.count[0] * taps.count[1] * taps.count[2] <= longest_plain_sum) {
    Sum<T> sums[U];
    repeat<U>([&](int u) { sums[u].total = Vec<T>(0); });
    visit(sums, tile, taps, step, step);
    repeat<U>([&](auto u) { totals[u] = sums[u].total; });
  } else {
    const auto second = sum_by_halves<T, U>(tile, split(taps, step), step);
    totals = sum_by_halves<T, U>(tile, taps, step);
    repeat<U>([&](auto u) { totals[u] += second[u]; });
  }
  return totals;
}

// All target pixels, for lanes [first, last) in blocks of U vectors.
template <class T, class Reducer, int U>
TARN_KERNEL void sweep(const Tile<T>& given, Index first, Index last) {
  constexpr bool summing = std::is_same_v<Reducer, Sum<T>>;
  const Tile<T> tile = given;  // A copy that stores cannot alias.
  const auto times = [](const Triple& a, const Triple& b) { return Triple{a[0] * b[0], a[1] * b[1], a[2] * b[2]}; };
  const auto dot = [](const Triple& a, const Triple& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; };
  const Triple step = times(tile.step, tile.source.pitch);
  const Triple jump = times(tile.step, tile.plane_pitch);

  for (Index d = 0; d < tile.size[0]; ++d) {
    for (Index h = 0; h < tile.size[1]; ++h) {
      const core::Window deep = tile.windows[0][d];
      const core::Window high = tile.windows[1][h];
      for (Index w = 0; w < tile.size[2]; ++w) {
        const core::Window wide = tile.windows[2][w];
        const Triple corner{deep.first, high.first, wide.first};
        T divisor = 1;
        if constexpr (summing) divisor = tile.divisors[0][d] * tile.divisors[1][h] * tile.divisors[2][w];

        for (Index lane = first; lane < last; lane += U * lanes<T>) {
          const Taps taps{dot(corner, tile.source.pitch) + lane, dot(corner, tile.plane_pitch),
                          {deep.count, high.count, wide.count}};
          const auto pixel = [&](int u) {
            const Index at = lane + u * lanes<T>;
            return Pixel<T>{dot({d, h, w}, tile.target.pitch) + at, at, dot({d, h, w}, tile.plane_pitch), divisor};
          };
          Reducer reducers[U];
          repeat<U>([&](int u) { reducers[u].start(tile, pixel(u), taps.position); });
          if (summing && deep.count * high.count * wide.count > longest_plain_sum) [[unlikely]] {
            if constexpr (summing) {
              const auto totals = sum_by_halves<T, U>(given, taps, step);
              repeat<U>([&](auto u) { reducers[u].total = totals[u]; });
            }
          } else {
            visit(reducers, tile, taps, step, jump);
          }
          repeat<U>([&](int u) {
            const Index n = u + 1 < U ? lanes<T> : last - pixel(u).lane;
            store(tile.target.data + pixel(u).offset, reducers[u].result(tile, pixel(u), n), n);
          });
        }
      }
    }
  }
}

template <class T, class Reducer>
void sweep_lanes(const Tile<T>& tile) {
  const Index vectors = core::ceil_div(tile.lanes, lanes<T>);
  const Index whole = std::min(vectors / 4 * 4 * lanes<T>, tile.lanes);
  if (whole > 0) sweep<T, Reducer, 4>(tile, 0, whole);
  with_constant<3>(vectors % 4, [&]<int U>() { sweep<T, Reducer, U>(tile, whole, tile.lanes); });
}

template <class T>
TARN_KERNEL void pool_tile(TileOp op, const Tile<T>& tile) {
  switch (op) {
    case TileOp::max: return sweep_lanes<T, Max<T>>(tile);
    case TileOp::max_with_index: return sweep_lanes<T, MaxWithIndex<T>>(tile);
    case TileOp::sum: return sweep_lanes<T, Sum<T>>(tile);
    case TileOp::route: return sweep_lanes<T, Route<T>>(tile);
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
