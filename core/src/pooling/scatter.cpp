// Moving values to and from the positions that max pooling chose: its gradient, and unpooling.
#include <tarn/core/parallel.hpp>

#include "maxima.hpp"


namespace tarn::core {
namespace {

// The pooled and the full array, as units that share no element: planes, or channels-last samples.
struct Units {
  Units(const Array& pooled, const Array& full, Layout layout)
      : channels(layout == Layout::planar ? 1 : full.shape()[1]),
        count(full.shape()[0] * (layout == Layout::planar ? full.shape()[1] : 1)),
        pooled_pixels(pooled.shape().sub(2, pooled.rank()).numel()),
        full_pixels(full.shape().sub(2, full.rank()).numel()),
        slabs(count < num_threads() && full_pixels * channels > 65536 ? num_threads() : 1) {}

  // Calls body(start of the pooled unit, start of the full one, first pixel, end pixel) in parallel. With too few units
  // each thread takes a slab of the full pixels and looks at all indices, so that their order still decides.
  void each(Callback<Index, Index, Index, Index> body) const {
    parallel_for(count * slabs, (full_pixels / slabs + 4 * pooled_pixels) * channels, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const Index unit = slabs == 1 ? task : task / slabs;
        const Index slab = task - unit * slabs;
        body(unit * pooled_pixels * channels, unit * full_pixels * channels, slab == 0 ? 0 : full_pixels * slab / slabs,
             slabs == 1 ? full_pixels : full_pixels * (slab + 1) / slabs);
      }
    });
  }

  // Calls hit(pooled element, full element) for each index in [first, end), in order, and returns how many are not.
  template <class Int, class Hit>
  Index visit(const Int* indices, Index first, Index end, Hit hit) const {
    const Index pixels = pooled_pixels;
    const Index width = channels;
    Index missed = 0;
    const auto one = [&](Index at, Index scale, Index c) {
      const Index index = indices[at];
      if (static_cast<std::uint64_t>(index) - static_cast<std::uint64_t>(first) < static_cast<std::uint64_t>(end - first)) [[likely]] {
        hit(at, index * scale + c);
      } else {
        ++missed;
      }
    };
    if (width == 1) {
#pragma GCC unroll 4
      for (Index o = 0; o < pixels; ++o) one(o, 1, 0);
    } else {
      for (Index o = 0; o < pixels; ++o) {
#pragma GCC unroll 4
        for (Index c = 0; c < width; ++c) one(o * width + c, width, c);
      }
    }
    return missed;
  }

  Index channels, count, pooled_pixels, full_pixels, slabs;
};

// Zeroes `full`, and calls put(its element, value) for each value. Returns whether an index was outside the slab.
template <class T, class Int, class Put>
bool scatter(const Array& values, const Array& indices, const Array& full, Layout layout, Put put) {
  const Units units(values, full, layout);
  T* out = full.mutable_data<T>();
  const T* in = values.data<T>();
  const auto* where = static_cast<const Int*>(indices.bytes());
  std::atomic<bool> missed = false;
  units.each([&](Index from, Index to, Index first, Index end) {
    std::fill(out + to + first * units.channels, out + to + end * units.channels, T(0));
    const auto hit = [&put, source = in + from, target = out + to](Index at, Index i) { put(target[i], source[at]); };
    if (units.visit(where + from, first, end, hit) > 0) missed = true;
  });
  return missed;
}

}  // namespace

void scatter_add(const Array& grad, const Array& winners, const Array& dx, Layout layout) {
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto add = [](T& sum, T value) { sum += value; };
    winners.dtype() == float32 ? scatter<T, std::int32_t>(grad, winners, dx, layout, add) : scatter<T, Index>(grad, winners, dx, layout, add);
  });
}

Array unpool(std::string_view op, const Array& x, const Array& indices, const Shape& shape) {
  const Layout layout = x.nearest_layout();
  const Array where = indices.in_layout(layout);
  Array y = Array::empty(shape, x.dtype(), layout);
  const bool suspect = dispatch(x.dtype(), [&]<class T>() {
    return scatter<T, Index>(x.in_layout(layout), where, y, layout, [](T& cell, T value) { cell = value; });
  });
  if (suspect) {
    const Size plane = shape.sub(2, shape.size());
    const Index pixels = plane.values.numel();
    const auto* first = where.data<Index>();
    const Index* bad = std::find_if(first, first + where.numel(), [&](Index i) { return i < 0 || i >= pixels; });
    if (bad != first + where.numel()) {
      fail(op, ": index ", *bad, " is outside the output plane ", plane, " of ", pixels, " elements; pass the pooled input's size as output_size");
    }
  }
  return y;
}

Array unpool_backward(const Array& grad, const Array& indices, Layout layout) {
  const Array grads = grad.in_layout(layout);
  const Array where = indices.in_layout(layout);
  Array dx = Array::empty(indices.shape(), grad.dtype(), layout);
  const Units units(dx, grad, layout);
  dispatch_floating(grad.dtype(), [&]<class T>() {
    T* out = dx.mutable_data<T>();
    parallel_for(units.count, (units.full_pixels + 4 * units.pooled_pixels) * units.channels, [&](Index begin, Index end) {
      // Going backward through a copy of the gradient, each value takes its share and leaves 0 for earlier equals.
      const Index width = units.channels;
      const Index size = units.full_pixels * width;
      const Buffer<T> left(size);
      for (Index unit = begin; unit < end; ++unit) {
        std::copy_n(grads.data<T>() + unit * size, size, left.data());
        const Index* index = where.data<Index>() + unit * units.pooled_pixels * width;
        T* to = out + unit * units.pooled_pixels * width;
        for (Index at = units.pooled_pixels * width, c = width; at-- > 0;) {
          c = (c == 0 ? width : c) - 1;
          to[at] = std::exchange(left[index[at] * width + c], T(0));
        }
      }
    });
  });
  return dx;
}

}  // namespace tarn::core
