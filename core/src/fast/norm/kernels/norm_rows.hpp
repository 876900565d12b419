// The passes of batch norm and its kin. Each is written once, as what to do for a channel at the start, for each vector
// of its values, and at the end. A layout says how those are visited.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// For an array that a pass goes through from end to end.
template <class T>
Vec<T> load_and_look_ahead(const T* p) {
  prefetch_ahead(p);
  return load(p);
}

// Lanes are channels. A block of them keeps its constants and sums in registers.
template <class T>
struct ChannelsLast {
  // Calls start(channel) for a state, step(state, offset, lanes in use) for each vector, and stop(state, channel).
  template <class Start, class Step, class Stop>
  void visit(Start start, Step step, Stop stop) const {
    for_column_blocks<T>(channels, [&]<int U>(Index first) {
      const auto lanes_used = [&](int u) { return u + 1 < U ? lanes<T> : channels - first - u * lanes<T>; };
      decltype(start(0)) states[U];
      repeat<U>([&](int u) { states[u] = start(first + u * lanes<T>); });
      for (Index at = first; at < pixels * channels; at += channels) {
        repeat<U>([&](int u) { step(states[u], at + u * lanes<T>, lanes_used(u)); });
      }
      repeat<U>([&](int u) { stop(states[u], first + u * lanes<T>); });
    });
  }
  Vec<T> get(const T* by_channel, Index c) const { return load(by_channel + c, channels - c); }
  void put(T* by_channel, Index c, Vec<T> v) const { store(by_channel + c, v, channels - c); }
  static Vec<T> first_pixel(const T* x, Index c) { return load(x + c); }
  // A term for a sum, and the sum of all such.
  static Vec<T> term(Vec<T> v, Index) { return v; }
  static Vec<T> total(Vec<T> sums) { return sums; }

  Index pixels, channels;
};

// Lanes are pixels of one channel.
template <class T>
struct Planar {
  template <class Start, class Step, class Stop>
  void visit(Start start, Step step, Stop stop) const {
    for (Index c = 0; c < channels; ++c) {
      auto state = start(c);
      for_vectors<T>(pixels, [&](Index i, Index n) { step(state, c * pitch + i, n); });
      stop(state, c);
    }
  }
  static Vec<T> get(const T* by_channel, Index c) { return Vec<T>(by_channel[c]); }
  static void put(T* by_channel, Index c, Vec<T> v) { by_channel[c] = to_native(v)[0]; }
  Vec<T> first_pixel(const T* x, Index c) const { return Vec<T>(x[c * pitch]); }
  static Vec<T> term(Vec<T> v, Index n) { return first_lanes(v, n, T(0)); }
  static Vec<T> total(Vec<T> sums) {
    return Vec<T>(fold(sums, [](Vec<T> a, Vec<T> b) { return a + b; }));
  }

  Index pixels, channels, pitch;
};

// Calls body(layout, a copy of the tile that stores cannot alias).
template <class T, class Body>
void with_layout(const NormTile<T> tile, Body body) {
  if (tile.plane_pitch == 0) return body(ChannelsLast<T>{tile.pixels, tile.channels}, tile);
  body(Planar<T>{tile.pixels, tile.channels, tile.plane_pitch}, tile);
}

template <class T>
struct Channel {
  Vec<T> mean, scale, shift, first, second;

  template <class Layout>
  static Channel at(const Layout& layout, const NormTile<T>& tile, Index c) {
    return {layout.get(tile.mean, c), layout.get(tile.scale, c), layout.get(tile.shift, c), Vec<T>(0), Vec<T>(0)};
  }
  Vec<T> output(Vec<T> centred) const { return mul_add(centred, scale, shift); }
  // The output is computed again, which is quicker than reading it.
  Vec<T> grad(const NormTile<T>& tile, Index at, Vec<T> centred) const {
    const Vec<T> g = load_and_look_ahead(tile.grad + at);
    return tile.relu ? select(output(centred) <= Vec<T>(0), Vec<T>(0), g) : g;
  }
};

// Two passes, since a sum of plain squares cancels when the mean is large. The second finds the tile in the cache.
// The first adds up distances from the first pixel, so that the mean of a constant is exact.
template <class T>
TARN_KERNEL void moments(const NormTile<T>& given, T* mean, T* squares) {
  struct Sums {
    Vec<T> centre, total;
  };
  with_layout(given, [=](auto layout, const NormTile<T>& tile) {
    layout.visit(
        [&](Index c) {
          return Sums{layout.first_pixel(tile.x, c), Vec<T>(0)};
        },
        [&](Sums& sums, Index at, Index n) {
          sums.total += layout.term(load_and_look_ahead(tile.x + at) - sums.centre, n);
        },
        [&](const Sums& sums, Index c) {
          layout.put(mean, c, sums.centre + divide(layout.total(sums.total), Vec<T>(static_cast<T>(tile.pixels))));
        });
    layout.visit(
        [&](Index c) {
          return Sums{layout.get(mean, c), Vec<T>(0)};
        },
        [&](Sums& sums, Index at, Index n) {
          const Vec<T> centred = layout.term(load(tile.x + at) - sums.centre, n);
          sums.total = mul_add(centred, centred, sums.total);
        },
        [&](const Sums& sums, Index c) { layout.put(squares, c, layout.total(sums.total)); });
  });
}

template <class T>
TARN_KERNEL void normalize(const NormTile<T>& given, T* y) {
  with_layout(given, [=](auto layout, const NormTile<T>& tile) {
    layout.visit([&](Index c) { return Channel<T>::at(layout, tile, c); },
                 [&](const Channel<T>& c, Index at, Index n) {
                   const Vec<T> value = c.output(load_and_look_ahead(tile.x + at) - c.mean);
                   store(y + at, tile.relu ? relu(value) : value, n);
                 },
                 [](auto&&...) {});
  });
}

template <class T>
TARN_KERNEL void norm_sums(const NormTile<T>& given, T* sum, T* dot) {
  with_layout(given, [=](auto layout, const NormTile<T>& tile) {
    layout.visit([&](Index c) { return Channel<T>::at(layout, tile, c); },
                 [&](Channel<T>& c, Index at, Index n) {
                   const Vec<T> centred = layout.term(load_and_look_ahead(tile.x + at) - c.mean, n);
                   const Vec<T> grad = layout.term(c.grad(tile, at, centred), n);
                   c.first += grad;
                   c.second = mul_add(grad, centred, c.second);
                 },
                 [&](const Channel<T>& c, Index channel) {
                   layout.put(sum, channel, layout.total(c.first));
                   layout.put(dot, channel, layout.total(c.second));
                 });
  });
}

template <class T>
TARN_KERNEL void norm_grad(const NormTile<T>& given, const T* slope, const T* offset, T* dx) {
  with_layout(given, [=](auto layout, const NormTile<T>& tile) {
    layout.visit(
        [&](Index channel) {
          Channel<T> c = Channel<T>::at(layout, tile, channel);
          c.first = layout.get(slope, channel);
          c.second = layout.get(offset, channel);
          return c;
        },
        [&](const Channel<T>& c, Index at, Index n) {
          const Vec<T> centred = load_and_look_ahead(tile.x + at) - c.mean;
          store(dx + at, mul_add(c.grad(tile, at, centred), c.scale, mul_add(centred, c.first, c.second)), n);
        },
        [](auto&&...) {});
  });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
