// Max pooling over sliding or adaptive windows, and the gradient of any max pooling.
#include "fast/pool/placing.hpp"
#include "reference/reference.hpp"

namespace tarn::core {

MaxPooled allocate_maxima(const Geometry& geometry, DType dtype, Layout layout, Track track) {
  MaxPooled y{Array::empty(geometry.output, dtype, layout)};
  if (track == Track::for_backward && dtype == float32 && has_kernels(dtype, geometry, layout)) {
    y.argmax.narrow = std::make_shared<Buffer<std::int32_t>>(y.values.numel());
  } else if (track != Track::nothing) {
    y.argmax.indices = Array::empty(geometry.output, int64, layout);
  }
  return y;
}

MaxPooled max_pool(const Array& input, const Geometry& geometry, Track track) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  MaxPooled y = allocate_maxima(geometry, x.dtype(), layout, track);
  if (!has_kernels(x.dtype(), geometry, layout)) {  // The scalar level, integers, or an empty or huge input.
    reference::max_pool(x, y, geometry, layout);
    return y;
  }
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Reducer reducer = track == Track::nothing ? Reducer::max : Reducer::max_with_index;
    const auto plan = PoolPlan<T>::cached(geometry, layout, {Pass::forward, reducer});
    plan->run({.source = x.data<T>(), .target = y.values.writable<T>(), .argmax = argmax_out<T>(y.argmax)});
  });
  return y;
}

// Each gradient goes to its argmax: routed in vectors if windows are small, and else scattered one by one.
Array max_pool_backward(const Array& output_grad, const Argmax& argmax, const Geometry& geometry, Layout layout) {
  const Array grad = output_grad.in_layout(layout);
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  if (!has_kernels(grad.dtype(), geometry, layout)) {
    reference::max_pool_backward(grad, argmax.as_indices(grad.shape(), layout), dx, layout);
    return dx;
  }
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
  return dx;
}

Array Argmax::as_indices(const Shape& shape, Layout layout) const {
  if (narrow == nullptr) return indices;
  Array result = Array::empty(shape, int64, layout);
  std::copy_n(narrow->data(), result.numel(), result.writable<Index>());
  return result;
}

}  // namespace tarn::core
