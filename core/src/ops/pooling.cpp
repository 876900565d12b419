// Each op gives its arrays one layout without gaps, allocates its result, and has fast/ or reference/ fill that.
#include <cmath>

#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

MaxPooled allocate_maxima(const Geometry& geometry, DType dtype, Layout layout, Track track) {
  MaxPooled y{Array::empty(geometry.output, dtype, layout)};
  if (track == Track::for_backward && dtype == float32 && fast::can_pool(dtype, geometry, layout)) {
    y.argmax.narrow = std::make_shared<Buffer<std::int32_t>>(y.values.numel());
  } else if (track != Track::nothing) {
    y.argmax.indices = Array::empty(geometry.output, int64, layout);
  }
  return y;
}

void check_indices(std::string_view op, const Array& indices, const Geometry& geometry) {
  const Index pixels = geometry.input_pixels();
  const auto* first = indices.data<Index>();
  const Index* bad = std::find_if(first, first + indices.numel(), [&](Index i) { return i < 0 || i >= pixels; });
  if (bad == first + indices.numel()) return;
  fail(op, ": index ", *bad, " is outside the output plane ", Size(geometry.input.sub(2, geometry.input.size())),
       " of ", pixels, " elements; pass the pooled input's size as output_size");
}

}  // namespace

double Divisor::along(const Geometry& geometry, std::size_t a, Index o) const {
  const Axis& axis = geometry.axes[a];
  switch (kind) {
    case Kind::fixed: return a == 2 ? value : 1;
    case Kind::real_taps: return static_cast<double>(axis.window(o).count);
    case Kind::padded_taps: return static_cast<double>(axis.padded_count(o));
    default: return static_cast<double>(axis.padded_count(o)) / static_cast<double>(axis.kernel);
  }
}

bool Power::keeps_sign() const {
  return !absolute && std::abs(p) < 0x1p53 && p == std::trunc(p) && static_cast<Index>(p) % 2 != 0;
}

Array Argmax::as_indices(const Shape& shape, Layout layout) const {
  if (narrow == nullptr) return indices;
  Array result = Array::empty(shape, int64, layout);
  std::copy_n(narrow->data(), result.numel(), result.writable<Index>());
  return result;
}

MaxPooled max_pool(const Array& input, const Geometry& geometry, Track track) {
  const Layout layout = input.nearest_layout();
  MaxPooled y = allocate_maxima(geometry, input.dtype(), layout, track);
  const auto pool = fast::can_pool(input.dtype(), geometry, layout) ? fast::max_pool : reference::max_pool;
  pool(input.in_layout(layout), y, geometry, layout);
  return y;
}

MaxPooled fractional_max_pool(const Array& input, const Geometry& geometry, const Array& samples, Sequence sequence,
                              bool overlap, Track track) {
  const Layout layout = input.nearest_layout();
  MaxPooled y = allocate_maxima(geometry, input.dtype(), layout, track);
  const auto pool =
      fast::can_pool(input.dtype(), geometry, layout) ? fast::fractional_max_pool : reference::fractional_max_pool;
  pool(input.in_layout(layout), y, {geometry, samples, sequence, overlap}, layout);
  return y;
}

Array max_pool_backward(const Array& grad, const Argmax& argmax, const Geometry& geometry, Layout layout) {
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  if (fast::can_pool(grad.dtype(), geometry, layout)) {
    fast::max_pool_backward(grad.in_layout(layout), argmax, dx, geometry, layout);
  } else {
    reference::max_pool_backward(grad.in_layout(layout), argmax.as_indices(grad.shape(), layout), dx, layout);
  }
  return dx;
}

Array avg_pool(const Array& input, const Geometry& geometry, const Divisor& divisor) {
  const Layout layout = input.nearest_layout();
  Array y = Array::empty(geometry.output, input.dtype(), layout);
  const auto pool = fast::can_pool(input.dtype(), geometry, layout) ? fast::avg_pool : reference::avg_pool;
  pool(input.in_layout(layout), y, geometry, layout, divisor);
  return y;
}

Array avg_pool_backward(const Array& grad, const Geometry& geometry, const Divisor& divisor, Layout layout) {
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  const auto spread =
      fast::can_pool(grad.dtype(), geometry, layout) ? fast::avg_pool_backward : reference::avg_pool_backward;
  spread(grad.in_layout(layout), dx, geometry, layout, divisor);
  return dx;
}

// Where a power would overflow or underflow, the kernels leave NaN, and the plain loops redo just those elements.
Array lp_pool(const Array& input, const Geometry& geometry, const Divisor& divisor, const Power& power) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  Array y = Array::empty(geometry.output, x.dtype(), layout);
  const bool is_fast = fast::can_pool(x.dtype(), geometry, layout);
  if (!is_fast || !fast::lp_pool(x, y, geometry, layout, divisor, power))
    reference::lp_pool(x, y, geometry, layout, divisor, power, is_fast);
  return y;
}

Array lp_pool_backward(const Array& grad, const Array& input, const Array& y, const Geometry& geometry,
                       const Divisor& divisor, const Power& power) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Array grads = grad.in_layout(layout);
  Array dx = Array::empty(geometry.input, x.dtype(), layout);
  const bool is_fast = fast::can_pool(x.dtype(), geometry, layout);
  if (!is_fast || !fast::lp_pool_backward(grads, x, y, dx, geometry, layout, divisor, power))
    reference::lp_pool_backward(grads, x, y, dx, geometry, layout, divisor, power, is_fast);
  return dx;
}

// This is max pooling of |x| or of -|x|, and has that gradient times the sign of x.
MaxPooled infinite_lp_pool(const Array& input, const Geometry& geometry, const Power& power, Track track) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  if (fast::can_pool(x.dtype(), geometry, layout)) {
    MaxPooled y = allocate_maxima(geometry, x.dtype(), layout, track);
    fast::infinite_lp_pool(x, y, geometry, layout, power);
    return y;
  }
  const Array sizes = unary(Unary::abs, x);
  const MaxPooled y = max_pool(power.p > 0 ? sizes : unary(Unary::neg, sizes), geometry, track);
  return {unary(Unary::abs, y.values), y.argmax};
}

// This is the gradient of max pooling, but with indices that a user gave, which may repeat or lie anywhere.
Unpooled unpool(std::string_view op, const Array& input, const Array& given_indices, const Geometry& geometry) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Array indices = given_indices.in_layout(layout);
  Unpooled y{Array::empty(geometry.input, x.dtype(), layout)};
  if (fast::can_pool(x.dtype(), geometry, layout) && fast::unpool(x, indices, y, geometry, layout)) return y;
  check_indices(op, indices, geometry);
  reference::unpool(x, indices, y.values, layout);
  return y;
}

Array unpool_backward(const Array& grad, const Array& given_indices, Layout layout, bool distinct) {
  const Array indices = given_indices.in_layout(layout);
  Array dx = Array::empty(indices.shape(), grad.dtype(), layout);
  if (has_simd() && dx.numel() > 0) {
    fast::unpool_backward(grad.in_layout(layout), indices, dx, layout, distinct);
  } else {
    reference::unpool_backward(grad.in_layout(layout), indices, dx, layout);
  }
  return dx;
}

PreparedPooling prepare_max_pool(const Geometry& geometry, Layout layout, DType dtype) {
  return fast::can_pool(dtype, geometry, layout) ? fast::prepare_pool(geometry, layout, dtype, nullptr) : nullptr;
}

PreparedPooling prepare_avg_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor& divisor) {
  return fast::can_pool(dtype, geometry, layout) ? fast::prepare_pool(geometry, layout, dtype, &divisor) : nullptr;
}

}  // namespace tarn::core
