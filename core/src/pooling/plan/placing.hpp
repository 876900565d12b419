// Two ways to get values to the positions that max pooling chose, for its gradient and for unpooling.
//
// Routing is pooling turned round: each vector of inputs asks the windows that cover it whether it won. Scattering
// zeroes the inputs and stores the values one by one.
#pragma once

#include "pool_plan.hpp"

namespace tarn::core {

/// Routing takes a step for each window that covers a vector of inputs, and scattering a cheaper one for each output.
/// The numbers are where the two were timed to break even.
template <class T>
bool routing_pays(const Geometry& geometry, Layout layout) {
  const Index lanes = kernels::table<T>().lanes;
  double windows_per_input = 1;
  auto outputs_per_vector = static_cast<double>(lanes);
  for (const Axis& axis : geometry.axes) {
    if (axis.kind != WindowKind::sliding) return false;
    windows_per_input *= static_cast<double>(std::min(ceil_div(axis.span(), axis.stride), axis.output));
    outputs_per_vector *= static_cast<double>(axis.output) / static_cast<double>(axis.input);
  }
  const bool by_channel = layout == Layout::channels_last && geometry.input[1] > 1;
  const bool fills_vectors =
      by_channel ? geometry.input[1] >= 2 * lanes : geometry.axes[2].input >= std::min<Index>(3 * lanes, 24);
  return fills_vectors && 1.7 * windows_per_input <= outputs_per_vector;
}

/// Fills `full` with zeros plus each value whose position lies in its window. Returns how many do.
template <class T, class Int>
Index route(const Geometry& geometry, Layout layout, const T* values, const Int* positions, T* full) {
  PoolJob<T> job{values, full};
  if constexpr (std::is_same_v<Int, Index>) {
    job.wide_positions = positions;
  } else {
    job.positions = positions;
  }
  return PoolPlan<T>::cached(geometry, layout, {Pass::backward, Reducer::route})->run(job);
}

/// The pooled and the full array, as units that share no element: planes, or channels-last samples.
struct Units {
  Units(const Array& pooled, const Array& full, Layout layout)
      : channels(unit_channels(full.shape(), layout)),
        count(full.shape()[0] * full.shape()[1] / channels),
        pooled_size(pooled.numel() / count),
        full_size(full.numel() / count) {}

  /// Calls use(at, i, width, c): pooled element `at` belongs at pixel i and channel c of `width`, for each in a unit,
  /// in order. Meanwhile it fetches the full unit that comes next.
  template <class Int, class T, class Use>
  void visit(const Int* positions, const T* next_unit, Use use) const {
    const Index end = pooled_size;
    if (channels > 1) {
      for (Index pixel = 0, width = channels; pixel < end; pixel += width) {
#pragma GCC unroll 4
        for (Index c = 0; c < width; ++c) use(pixel + c, positions[pixel + c], width, c);
      }
      return;
    }
    const Index ahead = std::min<Index>(4 * full_size / end, 64 / sizeof(T));  // At most a cache line.
    Index at = 0;
    for (; at + 8 <= end; at += 8, next_unit += 2 * ahead) {
      __builtin_prefetch(next_unit);
      __builtin_prefetch(next_unit + ahead);
#pragma GCC unroll 8
      for (Index i = at; i < at + 8; ++i) use(i, positions[i], 1, 0);
    }
    for (; at < end; ++at) use(at, positions[at], 1, 0);
  }

  Index channels, count, pooled_size, full_size;
};

/// Whether positions are known to lie in their plane.
enum class Bounds { trusted, checked };

/// Zeroes `full`, and calls put(its element, value) for each value in order. With too few units, each thread takes a
/// part of the full pixels and looks at all positions. Returns whether one may lie outside its plane.
template <class T, Bounds Given, class Int, class Put>
bool scatter(const Array& values, const Int* positions, const Array& full, Layout layout, Put put) {
  T* out = full.mutable_data<T>();
  const Units units(values, full, layout);
  const Index pixels = units.full_size / units.channels;
  const Index parts = units.count < num_threads() && units.full_size > 65536 ? num_threads() : 1;
  const Index group = parts > 1 ? 1 : std::max<Index>(1024 / units.full_size, 1);  // Small units are zeroed together.
  const bool all_mine = parts == 1 && Given == Bounds::trusted;
  std::atomic<bool> missed = false;
  const auto run_task = [&](Index task) {
    const Index first = pixels * (task % parts) / parts;
    const Index stop = pixels * (task % parts + 1) / parts;
    const Index first_unit = task / parts * group;
    const Index last_unit = std::min(first_unit + group, units.count) - 1;
    std::fill(out + first_unit * units.full_size + first * units.channels,
              out + last_unit * units.full_size + stop * units.channels, T(0));
    const auto length = static_cast<std::uint64_t>(stop - first);
    bool outside = false;
    for (Index unit = first_unit; unit <= last_unit; ++unit) {
      const T* source = values.data<T>() + unit * units.pooled_size;
      T* target = out + unit * units.full_size;
      const auto store = [=](Index at, Index i, Index width, Index c) { put(target[i * width + c], source[at]); };
      const auto store_if_mine = [&](Index at, Index i, Index width, Index c) {
        // As unsigned numbers, one comparison tests both ends.
        if (static_cast<std::uint64_t>(i) - static_cast<std::uint64_t>(first) < length) [[likely]] {
          store(at, i, width, c);
        } else {
          outside = true;
        }
      };
      const Int* where = positions + unit * units.pooled_size;
      const T* next = target + group * units.full_size;
      all_mine ? units.visit(where, next, store) : units.visit(where, next, store_if_mine);
    }
    if (outside) missed = true;
  };
  const Index cost = group * (units.full_size / parts + 2 * units.pooled_size);
  parallel_for(ceil_div(units.count, group) * parts, cost, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) run_task(task);
  });
  return missed;
}

}  // namespace tarn::core
