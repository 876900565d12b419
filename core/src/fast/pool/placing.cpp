// Two ways to get values to the positions that max pooling chose, for its gradient and for unpooling.
//
// Routing is pooling turned round: each vector of inputs asks the windows that cover it whether it won. Scattering
// zeroes the inputs and stores the values one by one.
#include <tarn/core/compiler.hpp>

#include <numeric>

#include "fast/fast.hpp"
#include "fast/pool/pool_plan.hpp"

namespace tarn::core::fast {
namespace {

// Routing takes a step for each window that covers a vector of inputs, and scattering a cheaper one for each output.
// The numbers are where the two were timed to break even.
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

// Fills `full` with zeros plus each value whose position lies in its window. Returns how many do.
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

// The pooled and the full array, as units that share no element: planes, or channels-last samples.
struct Units {
  Units(const Array& pooled, const Array& full, Layout layout)
      : channels(unit_channels(full.shape(), layout)),
        count(full.shape()[0] * full.shape()[1] / channels),
        pooled_size(pooled.numel() / count),
        full_size(full.numel() / count) {}

  // Calls use(at, i, width, c): pooled element `at` belongs at pixel i and channel c of `width`, for each in a unit,
  // in order. Meanwhile it fetches the full unit that comes next.
  template <class Int, class T, class Use>
  void visit(const Int* positions, const T* next_unit, Use use) const {
    const Index end = pooled_size;
    if (channels > 1) {
      for (Index pixel = 0, width = channels; pixel < end; pixel += width) {
        TARN_UNROLL(4)
        for (Index c = 0; c < width; ++c) use(pixel + c, positions[pixel + c], width, c);
      }
      return;
    }
    const Index ahead = std::min<Index>(4 * full_size / end, 64 / sizeof(T));  // At most a cache line.
    Index at = 0;
    for (; at + 8 <= end; at += 8, next_unit += 2 * ahead) {
      TARN_PREFETCH(next_unit);
      TARN_PREFETCH(next_unit + ahead);
      TARN_UNROLL(8)
      for (Index i = at; i < at + 8; ++i) use(i, positions[i], 1, 0);
    }
    for (; at < end; ++at) use(at, positions[at], 1, 0);
  }

  Index channels, count, pooled_size, full_size;
};

// Whether positions are known to lie in their plane.
enum class Bounds { trusted, checked };

// Zeroes `full`, and calls put(its element, value) for each value in order. Returns whether all positions lay in their
// plane.
template <class T, Bounds Given, class Int, class Put>
bool scatter(const Array& values, const Int* positions, const Array& full, Layout layout, Put put) {
  const Units units(values, full, layout);
  const auto pixels = static_cast<std::uint64_t>(units.full_size / units.channels);
  const Index group = std::max<Index>(1024 / units.full_size, 1);  // Small units are zeroed together.
  T* out = full.writable<T>();
  std::atomic<bool> all_inside = true;
  parallel_for(units.count, units.full_size + 2 * units.pooled_size, [&](Index begin, Index end) {
    bool inside = true;
    for (Index unit = begin, zeroed = begin; unit < end; ++unit) {
      const T* source = values.data<T>() + unit * units.pooled_size;
      T* target = out + unit * units.full_size;
      if (unit == zeroed) {
        zeroed = std::min(unit + group, end);
        std::fill(target, out + zeroed * units.full_size, T(0));
      }
      const auto store = [=, &inside](Index at, Index i, Index width, Index c) {
        // As an unsigned number, a negative position is too large as well.
        if (Given == Bounds::trusted || static_cast<std::uint64_t>(i) < pixels) [[likely]] {
          put(target[i * width + c], source[at]);
        } else {
          inside = false;
        }
      };
      units.visit(positions + unit * units.pooled_size, target + group * units.full_size, store);
    }
    if (!inside) all_inside = false;
  });
  return all_inside;
}

// Bytes of 0 and 1 are added as bytes for as long as that is safe, which the compiler does a vector at a time.
Index count_marks(const std::uint8_t* marks, Index size) {
  Index total = 0;
  for (; size >= 128; size -= 128, marks += 128)
    total += std::accumulate(marks, marks + 128, std::uint8_t{0}, std::plus<std::uint8_t>());
  return total + std::count(marks, marks + size, 1);
}

// Each value of planar data gets the gradient at its index.
template <class T>
void take_all(const Units& units, const T* full, const Index* indices, T* pooled) {
  const Index pixels = units.pooled_size;
  parallel_for(units.count * pixels, 6, [&](Index begin, Index end) {
    for (Index unit = begin / pixels, at = begin; at < end; at = ++unit * pixels)
      kernels::table<T>().take(full + unit * units.full_size, indices + at, pooled + at,
                               std::min(end, (unit + 1) * pixels) - at);
  });
}

// The same for either layout, where of equal indices only the last has a gradient. Fewer marks than values show that
// there are such.
template <class T>
void take_last(const Units& units, const T* full, const Index* indices, T* pooled) {
  parallel_for(units.count, units.full_size + 2 * units.pooled_size, [&](Index begin, Index end) {
    const Buffer<std::uint8_t> marks(units.full_size);
    for (Index unit = begin; unit < end; ++unit) {
      const Index* index = indices + unit * units.pooled_size;
      const T* from = full + unit * units.full_size;
      T* to = pooled + unit * units.pooled_size;
      std::uint8_t* taken = marks.data();
      std::fill_n(taken, units.full_size, 0);
      units.visit(index, from + units.full_size, [=](Index at, Index i, Index width, Index c) {
        to[at] = from[i * width + c];
        taken[i * width + c] = 1;
      });
      if (count_marks(taken, units.full_size) == units.pooled_size) continue;
      for (Index at = units.pooled_size - 1; at >= 0; --at) {
        if (std::exchange(taken[index[at] * units.channels + at % units.channels], 0) == 0) to[at] = 0;
      }
    }
  });
}

}  // namespace

void max_pool_backward(const Array& grad, const Argmax& argmax, const Array& dx, const Geometry& geometry,
                       Layout layout) {
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto place = [&](const auto* positions) {
      if (routing_pays<T>(geometry, layout)) {
        route(geometry, layout, grad.data<T>(), positions, dx.writable<T>());
      } else {
        scatter<T, Bounds::trusted>(grad, positions, dx, layout, [](T& sum, T value) { sum += value; });
      }
    };
    if constexpr (std::is_same_v<T, float>) {
      if (argmax.narrow != nullptr) return place(argmax.narrow->data());
    }
    place(argmax.indices.data<Index>());
  });
}

bool unpool(const Array& x, const Array& indices, Unpooled& y, const Geometry& geometry, Layout layout) {
  return dispatch_floating(x.dtype(), [&]<class T>() {
    // If routing places every value, each index lay in its own window, and so they all differ.
    y.distinct = !geometry.overlaps() && routing_pays<T>(geometry, layout) &&
                 route(geometry, layout, x.data<T>(), indices.data<Index>(), y.values.writable<T>()) == x.numel();
    const auto overwrite = [](T& cell, T value) { cell = value; };
    return y.distinct || scatter<T, Bounds::checked>(x, indices.data<Index>(), y.values, layout, overwrite);
  });
}

void unpool_backward(const Array& grad, const Array& indices, const Array& dx, Layout layout, bool distinct) {
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto take = distinct && layout == Layout::planar ? take_all<T> : take_last<T>;
    take({dx, grad, layout}, grad.data<T>(), indices.data<Index>(), dx.writable<T>());
  });
}

}  // namespace tarn::core::fast
