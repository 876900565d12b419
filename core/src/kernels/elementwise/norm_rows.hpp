// The passes of batch norm, over rows of channels. A block of channels keeps its constants and sums in registers.
#pragma once

#include "kernels/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Calls start(channel) for each vector of a block of channels, step(its state, offset, lanes left) for each row, and
// then stop(its state, channel, lanes left).
template <class T, class Start, class Step, class Stop>
void down_columns(Index rows, Index channels, Start start, Step step, Stop stop) {
  for_column_blocks<T>(channels, [&]<int U>(Index first) {
    const auto room = [&](int u) { return u + 1 < U ? lanes<T> : channels - first - u * lanes<T>; };
    decltype(start(0)) states[U];
    repeat<U>([&](int u) { states[u] = start(first + u * lanes<T>); });
    for (Index at = first; at < rows * channels; at += channels) {
      repeat<U>([&](int u) { step(states[u], at + u * lanes<T>, room(u)); });
    }
    repeat<U>([&](int u) { stop(states[u], first + u * lanes<T>, room(u)); });
  });
}

template <class T>
struct Channels {
  Vec<T> mean, scale, shift, first, second;

  static Channels at(const NormRows<T>& rows, Index c) {
    return {load(rows.mean + c), load(rows.scale + c), load(rows.shift + c), Vec<T>(0), Vec<T>(0)};
  }
  Vec<T> output(Vec<T> centred) const { return mul_add(centred, scale, shift); }
  // The output is computed again, which is quicker than reading it.
  Vec<T> grad(const NormRows<T>& rows, Index at, Vec<T> centred) const {
    const Vec<T> g = load(rows.grad + at);
    return rows.relu ? select(output(centred) <= Vec<T>(0), Vec<T>(0), g) : g;
  }
};

template <class T>
TARN_KERNEL void moments(const T* x, Index rows, Index channels, T* mean, T* squares) {
  struct Sums {
    Vec<T> centre, total;
  };
  // Two passes, since a sum of plain squares cancels when the mean is large. The second finds the rows in the cache.
  // The first adds up distances from the first row, so that the mean of a constant is exact.
  down_columns<T>(
      rows, channels,
      [=](Index c) {
        return Sums{load(x + c), Vec<T>(0)};
      },
      [=](Sums& sums, Index at, Index) { sums.total += load(x + at) - sums.centre; },
      [=](const Sums& sums, Index c, Index n) {
        store(mean + c, sums.centre + divide(sums.total, Vec<T>(static_cast<T>(rows))), n);
      });
  down_columns<T>(
      rows, channels,
      [=](Index c) {
        return Sums{load(mean + c, channels - c), Vec<T>(0)};
      },
      [=](Sums& sums, Index at, Index) {
        const Vec<T> centred = load(x + at) - sums.centre;
        sums.total = mul_add(centred, centred, sums.total);
      },
      [=](const Sums& sums, Index c, Index n) { store(squares + c, sums.total, n); });
}

template <class T>
TARN_KERNEL void normalize(const NormRows<T>& given, T* y) {
  const NormRows<T> rows = given;  // A copy that stores cannot alias.
  down_columns<T>(
      rows.rows, rows.channels, [&](Index c) { return Channels<T>::at(rows, c); },
      [&](const Channels<T>& c, Index at, Index n) {
        const Vec<T> value = c.output(load(rows.x + at) - c.mean);
        store(y + at, rows.relu ? relu(value) : value, n);
      },
      [](auto&&...) {});
}

template <class T>
TARN_KERNEL void norm_sums(const NormRows<T>& rows, T* sum, T* dot) {
  down_columns<T>(
      rows.rows, rows.channels, [&](Index c) { return Channels<T>::at(rows, c); },
      [&](Channels<T>& c, Index at, Index) {
        const Vec<T> centred = load(rows.x + at) - c.mean;
        const Vec<T> grad = c.grad(rows, at, centred);
        c.first += grad;
        c.second = mul_add(grad, centred, c.second);
      },
      [&](const Channels<T>& c, Index channel, Index n) {
        store(sum + channel, c.first, n);
        store(dot + channel, c.second, n);
      });
}

template <class T>
TARN_KERNEL void norm_grad(const NormRows<T>& given, const T* slope, const T* offset, T* dx) {
  const NormRows<T> rows = given;
  down_columns<T>(
      rows.rows, rows.channels,
      [&](Index channel) {
        Channels<T> c = Channels<T>::at(rows, channel);
        c.first = load(slope + channel);
        c.second = load(offset + channel);
        return c;
      },
      [&](const Channels<T>& c, Index at, Index n) {
        const Vec<T> centred = load(rows.x + at) - c.mean;
        store(dx + at, mul_add(c.grad(rows, at, centred), c.scale, mul_add(centred, c.first, c.second)), n);
      },
      [](auto&&...) {});
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
