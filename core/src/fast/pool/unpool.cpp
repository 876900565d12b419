// Unpooling is the gradient of max pooling, but with indices that a user gave, which may repeat or lie anywhere.
#include <numeric>

#include "fast/pool/placing.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

void check_indices(std::string_view op, const Array& indices, const Geometry& geometry) {
  const Index pixels = geometry.input_pixels();
  const auto* first = indices.data<Index>();
  const Index* bad = std::find_if(first, first + indices.numel(), [&](Index i) { return i < 0 || i >= pixels; });
  if (bad == first + indices.numel()) return;
  fail(op, ": index ", *bad, " is outside the output plane ", Size(geometry.input.sub(2, geometry.input.size())),
       " of ", pixels, " elements; pass the pooled input's size as output_size");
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

Unpooled unpool(std::string_view op, const Array& input, const Array& given_indices, const Geometry& geometry) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Array indices = given_indices.in_layout(layout);
  Unpooled y{Array::empty(geometry.input, x.dtype(), layout)};
  if (!has_kernels(x.dtype(), geometry, layout)) {
    check_indices(op, indices, geometry);
    reference::unpool(x, indices, y.values, layout);
    return y;
  }
  dispatch_floating(x.dtype(), [&]<class T>() {
    // If routing places every value, each index lay in its own window, and so they all differ.
    y.distinct = !geometry.overlaps() && routing_pays<T>(geometry, layout) &&
                 route(geometry, layout, x.data<T>(), indices.data<Index>(), y.values.writable<T>()) == x.numel();
    if (y.distinct) return;
    const auto overwrite = [](T& cell, T value) { cell = value; };
    if (!scatter<T, Bounds::checked>(x, indices.data<Index>(), y.values, layout, overwrite))
      check_indices(op, indices, geometry);
  });
  return y;
}

Array unpool_backward(const Array& output_grad, const Array& given_indices, Layout layout, bool distinct) {
  const Array grad = output_grad.in_layout(layout);
  const Array indices = given_indices.in_layout(layout);
  Array dx = Array::empty(indices.shape(), grad.dtype(), layout);
  if (dx.numel() == 0 || !kernels::table<float>().vectorised()) {
    reference::unpool_backward(grad, indices, dx, layout);
    return dx;
  }
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto take = distinct && layout == Layout::planar ? take_all<T> : take_last<T>;
    take({dx, grad, layout}, grad.data<T>(), indices.data<Index>(), dx.writable<T>());
  });
  return dx;
}

}  // namespace tarn::core
