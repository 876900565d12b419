// Average pooling over sliding or adaptive windows. Both passes are sums over windows.
#include "fast/pool/pool_plan.hpp"
#include "reference/reference.hpp"

namespace tarn::core {

double Divisor::along(const Geometry& geometry, std::size_t a, Index o) const {
  const Axis& axis = geometry.axes[a];
  switch (kind) {
    case Kind::fixed: return a == 2 ? value : 1;
    case Kind::real_taps: return static_cast<double>(axis.window(o).count);
    case Kind::padded_taps: return static_cast<double>(axis.padded_count(o));
    default: return static_cast<double>(axis.padded_count(o)) / static_cast<double>(axis.kernel);
  }
}

Array avg_pool(const Array& input, const Geometry& geometry, const Divisor& divisor) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  Array y = Array::empty(geometry.output, x.dtype(), layout);
  if (!has_kernels(x.dtype(), geometry, layout)) {
    reference::avg_pool(x, y, geometry, layout, divisor);
    return y;
  }
  dispatch_floating(x.dtype(), [&]<class T>() {
    const auto plan = PoolPlan<T>::cached(geometry, layout, {Pass::forward, Reducer::sum, divisor});
    plan->run({.source = x.data<T>(), .target = y.writable<T>()});
  });
  return y;
}

// Each input gets the sum of grad / divisor over the windows that cover it.
Array avg_pool_backward(const Array& output_grad, const Geometry& geometry, const Divisor& divisor, Layout layout) {
  const Array grad = output_grad.in_layout(layout);
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  if (!has_kernels(grad.dtype(), geometry, layout)) {
    reference::avg_pool_backward(grad, dx, geometry, layout, divisor);
    return dx;
  }
  dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto plan = PoolPlan<T>::cached(geometry, layout, {Pass::backward, Reducer::sum, divisor, true});
    plan->run({.source = grad.data<T>(), .target = dx.writable<T>()});
  });
  return dx;
}

}  // namespace tarn::core
