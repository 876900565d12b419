// Moving values to and from the positions that max pooling chose: its gradient, and unpooling. Where windows are too
// large for `route`, there are few values for the space they go to, so that is zeroed and they are stored one by one.
#include <tarn/core/parallel.hpp>

#include <numeric>

#include "maxima.hpp"

namespace tarn::core {
namespace {

// The pooled and the full array, as units that share no element: planes, or channels-last samples.
struct Units {
  Units(const Array& pooled, const Array& full, Layout layout)
      : channels(layout == Layout::planar ? 1 : full.shape()[1]),
        count(full.shape()[0] * (layout == Layout::planar ? full.shape()[1] : 1)),
        pooled_size(pooled.shape().sub(2, pooled.rank()).numel() * channels),
        full_size(full.shape().sub(2, full.rank()).numel() * channels) {}

  // Calls hit(element, its index, channels, its channel) for each pooled element of a unit, in order.
  // Meanwhile it fetches `next`, the full unit that comes after.
  template <class Int, class Hit>
  void visit(const Int* indices, const void* next, Index next_bytes, Hit hit) const {
    const Index end = pooled_size;

    if (channels == 1) {
      const Index ahead = std::min<Index>(next_bytes * 4 / std::max<Index>(end, 1), 64);
      const char* line = static_cast<const char*>(next);
      Index at = 0;
      for (; at + 8 <= end; at += 8, line += 2 * ahead) {
        __builtin_prefetch(line);
        __builtin_prefetch(line + ahead);
#pragma GCC unroll 8
        for (Index i = at; i < at + 8; ++i) hit(i, indices[i], 1, 0);
      }
      for (; at < end; ++at) hit(at, indices[at], 1, 0);
      return;
    }
    for (Index pixel = 0, width = channels; pixel < end; pixel += width) {
#pragma GCC unroll 4
      for (Index c = 0; c < width; ++c) hit(pixel + c, indices[pixel + c], width, c);
    }
  }

  Index channels, count, pooled_size, full_size;
};

// Zeroes `full`, and calls put(its element, value) for each value in order. With too few units each thread takes a part
// of the full pixels and looks at all indices. Returns whether an index was outside the part that looked at it.
template <class T, class Int, bool Trusted, class Put>
bool scatter(const Array& values, const Array& indices, const Array& full, Layout layout, Put put) {
  const Units units(values, full, layout);
  const Index pixels = full.shape().sub(2, full.rank()).numel();
  const Index parts = units.count < num_threads() && units.full_size > 65536 ? num_threads() : 1;
  // Small units are zeroed several at a time.
  const Index group = parts > 1 ? 1 : std::max<Index>(1024 / std::max<Index>(units.full_size, 1), 1);
  T* out = full.mutable_data<T>();
  const T* in = values.data<T>();
  std::atomic<bool> missed = false;
  parallel_for(
      ceil_div(units.count, group) * parts, group * (units.full_size / parts + 2 * units.pooled_size),
      [&](Index begin, Index end) {
        bool outside = false;
        for (Index task = begin; task < end; ++task) {
          const Index first = pixels * (task % parts) / parts;
          const Index stop = pixels * (task % parts + 1) / parts;
          const Index first_unit = task / parts * group;
          const Index last_unit = std::min(first_unit + group, units.count) - 1;
          std::fill(out + first_unit * units.full_size + first * units.channels,
                    out + last_unit * units.full_size + stop * units.channels, T(0));
          for (Index unit = first_unit; unit <= last_unit; ++unit) {
            const Int* where = static_cast<const Int*>(indices.bytes()) + unit * units.pooled_size;
            const auto hit = [=, source = in + unit * units.pooled_size, target = out + unit * units.full_size](
                                 Index at, Index index, Index width, Index c) {
              put(target[index * width + c], source[at]);
            };
            if (Trusted && parts == 1) {
              units.visit(where, out + (unit + group) * units.full_size, units.full_size * Index{sizeof(T)}, hit);
              continue;
            }
            units.visit(where, out + (unit + group) * units.full_size, units.full_size * Index{sizeof(T)},
                        [&](Index at, Index index, Index width, Index c) {
                          if (static_cast<std::uint64_t>(index) - static_cast<std::uint64_t>(first) <
                              static_cast<std::uint64_t>(stop - first)) [[likely]] {
                            hit(at, index, width, c);
                          } else {
                            outside = true;
                          }
                        });
          }
        }
        if (outside) missed = true;
      });
  return missed;
}

// Bytes of 0 and 1 are added as bytes for as long as that is safe, which the compiler does a vector at a time.
Index count_marks(const std::uint8_t* marks, Index size) {
  Index total = 0;
  for (; size >= 128; size -= 128, marks += 128)
    total += std::accumulate(marks, marks + 128, std::uint8_t{0}, std::plus<std::uint8_t>());
  return total + std::count(marks, marks + size, 1);
}

// The backward pass of unpooling: each value gets the gradient at its index.
template <class T>
struct Gradients {
  void take_all() const {
    const Index pixels = units.pooled_size / units.channels;
    parallel_for(units.count * pixels, 6 * units.channels, [&](Index begin, Index end) {
      for (Index unit = begin / pixels, at = begin; at < end; at = ++unit * pixels) {
        kernels::table<T>().take(full + unit * units.full_size, indices + at * units.channels,
                                 pooled + at * units.channels, std::min(end, (unit + 1) * pixels) - at, units.channels);
      }
    });
  }

  // Of equal indices, only the last has a gradient.
  void take_last() const {
    parallel_for(units.count, units.full_size + 2 * units.pooled_size, [&](Index begin, Index end) {
      const Buffer<std::uint8_t> marks(units.full_size);
      for (Index unit = begin; unit < end; ++unit) {
        const Index* index = indices + unit * units.pooled_size;
        const T* from = full + unit * units.full_size;
        T* to = pooled + unit * units.pooled_size;
        std::uint8_t* taken = marks.data();
        std::fill_n(taken, units.full_size, 0);
        units.visit(index, from + units.full_size, units.full_size * Index{sizeof(T)},
                    [=](Index at, Index i, Index width, Index c) {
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

  const Units& units;
  const T* full;
  const Index* indices;
  T* pooled;
};

}  // namespace

Array max_pool_backward(const Array& grad, const Array& winners, const Geometry& geometry, Layout layout) {
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  const Array grads = grad.in_layout(layout);
  if (dx.numel() == 0 || route(grads, winners, dx, geometry, layout)) return dx;
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto run = [&](auto put) {
      winners.dtype() == float32 ? scatter<T, std::int32_t, true>(grads, winners, dx, layout, put)
                                 : scatter<T, Index, true>(grads, winners, dx, layout, put);
    };
    geometry.overlaps() ? run([](T& sum, T value) { sum += value; }) : run([](T& cell, T value) { cell = value; });
  });
  return dx;
}

Unpooled unpool(std::string_view op, const Array& input, const Array& indices, const Geometry& geometry) {
  const Shape& shape = geometry.input;
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Array where = indices.in_layout(layout);
  Array y = Array::empty(shape, x.dtype(), layout);
  if (y.numel() == 0 || (!geometry.overlaps() && route(x, where, y, geometry, layout))) return {y, true};
  const bool suspect = dispatch(x.dtype(), [&]<class T>() {
    return scatter<T, Index, false>(x, where, y, layout, [](T& cell, T value) { cell = value; });
  });
  if (suspect) {
    const Size plane = shape.sub(2, shape.size());
    const Index pixels = plane.values.numel();
    const auto* first = where.data<Index>();
    const Index* bad = std::find_if(first, first + where.numel(), [&](Index i) { return i < 0 || i >= pixels; });
    if (bad != first + where.numel()) {
      fail(op, ": index ", *bad, " is outside the output plane ", plane, " of ", pixels,
           " elements; pass the pooled input's size as output_size");
    }
  }
  return {y, false};
}

Array unpool_backward(const Array& grad, const Array& indices, Layout layout, bool distinct) {
  const Array grads = grad.in_layout(layout);
  const Array where = indices.in_layout(layout);
  Array dx = Array::empty(indices.shape(), grad.dtype(), layout);
  if (dx.numel() == 0) return dx;
  const Units units(dx, grad, layout);
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const Gradients<T> job{units, grads.data<T>(), where.data<Index>(), dx.mutable_data<T>()};
    const bool at_once = distinct && kernels::table<T>().vectorised();
    at_once ? job.take_all() : job.take_last();
  });
  return dx;
}

}  // namespace tarn::core
