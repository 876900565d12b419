// Max, average and LP pooling: which path each takes, and its steps on one slab.
#include <cmath>

#include "../reference/reference.hpp"
#include "maxima.hpp"
#include "slabs.hpp"

namespace tarn::core {
namespace {

using kernels::PowerStep;
using kernels::Reducer;

// With `power` this is LP pooling, which maps the inputs before the reducer and the outputs after it.
// Returns whether a map left a NaN.
template <class T>
bool forward(Reducer reducer, const Array& x, const Maxima& y, const Geometry& geometry, Layout layout,
             const Divisor* divisor, const Power* power) {
  const kernels::Table<T>& kernel = kernels::table<T>();
  T* out = y.values.mutable_data<T>();
  const kernels::WinnerSink<T> winners = sink_of<T>(y.winners);
  std::atomic<bool> unfinished = false;
  for_each_slab<T>(geometry, layout, {Pass::forward, divisor, power != nullptr}, [&](SlabTask<T>& task) {
    kernels::Slab<T>& slab = task.slab;
    slab.source = x.data<T>() + task.source_start;
    slab.target = out + task.target_start;
    slab.winners = winners.from(task.target_start);
    if (power != nullptr && !power->is_plain_sum()) {
      kernel.power_step(PowerStep::term, *power, slab.source, nullptr, task.scratch(), task.source_count);
      slab.source = task.scratch();
    }
    task.reduce(reducer);
    if (power != nullptr &&
        kernel.power_step(PowerStep::root, *power, slab.target, nullptr, slab.target, task.target_count))
      unfinished = true;
  });
  return unfinished;
}

// What the backward pass of LP pooling needs besides that of a sum:
// dx = x^(p - 1) * (the sum of grad * y^(1 - p) over the windows that hold x).
struct Powers {
  const Array &x, &y;
  const Power& power;
};

template <class T>
bool sum_backward(const Array& grad, const Array& dx, const Geometry& geometry, Layout layout, const Divisor& divisor,
                  const Powers* lp) {
  const kernels::Table<T>& kernel = kernels::table<T>();
  T* out = dx.mutable_data<T>();
  std::atomic<bool> unfinished = false;
  for_each_slab<T>(geometry, layout, {Pass::backward, &divisor, true}, [&](SlabTask<T>& task) {
    const T* shares = task.divide(grad.data<T>() + task.source_start, task.source_count, task.scratch());
    if (lp != nullptr)
      kernel.power_step(PowerStep::outer_grad, lp->power, shares, lp->y.data<T>() + task.source_start, task.scratch(),
                        task.source_count);
    task.slab.source = lp != nullptr ? task.scratch() : shares;
    T* sums = task.slab.target = out + task.target_start;
    task.reduce(Reducer::sum);
    if (lp == nullptr || lp->power.is_plain_sum()) return;
    if (kernel.power_step(PowerStep::inner_grad, lp->power, sums, lp->x.data<T>() + task.target_start, sums,
                          task.target_count))
      unfinished = true;
  });
  return unfinished;
}

// With `power`, which is infinite, this pools |x| or -|x|.
Maxima pool_maxima(const Array& input, const Geometry& geometry, Winners winners, const Power* power) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const bool fast = has_kernels(x.dtype(), geometry, layout);
  Maxima y = make_maxima(geometry, x.dtype(), layout, winners, fast);
  if (x.numel() == 0) return y;
  if (fast) {
    const Reducer reducer = y.winners.defined() ? Reducer::max_with_index : Reducer::max;
    dispatch_floating(x.dtype(), [&]<class T>() { forward<T>(reducer, x, y, geometry, layout, nullptr, power); });
  } else {
    reference::max_pool(x, y, geometry, layout, power);
  }
  return y;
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

Maxima max_pool(const Array& x, const Geometry& geometry, Winners winners) {
  return pool_maxima(x, geometry, winners, nullptr);
}

Array avg_pool(const Array& input, const Geometry& geometry, const Divisor& divisor) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  Array y = Array::empty(geometry.output, x.dtype(), layout);
  if (y.numel() == 0) return y;
  if (has_kernels(x.dtype(), geometry, layout)) {
    dispatch_floating(x.dtype(), [&]<class T>() {
      forward<T>(Reducer::sum, x, {y, {}}, geometry, layout, &divisor, nullptr);
    });
  } else {
    reference::avg_pool(x, y, geometry, layout, divisor);
  }
  return y;
}

Array avg_pool_backward(const Array& grad, const Geometry& geometry, const Divisor& divisor, Layout layout) {
  Array dx = Array::empty(geometry.input, grad.dtype(), layout);
  if (dx.numel() == 0) return dx;
  const Array grads = grad.in_layout(layout);
  if (has_kernels(grad.dtype(), geometry, layout)) {
    dispatch_floating(grad.dtype(), [&]<class T>() { sum_backward<T>(grads, dx, geometry, layout, divisor, nullptr); });
  } else {
    reference::avg_pool_backward(grads, dx, geometry, layout, divisor);
  }
  return dx;
}

Maxima lp_pool(const Array& input, const Geometry& geometry, const Divisor& divisor, const Power& power,
               Winners winners) {
  if (std::isinf(power.p)) return pool_maxima(input, geometry, winners, &power);
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  Maxima y{Array::empty(geometry.output, x.dtype(), layout), {}};
  if (x.numel() == 0) return y;
  const bool fast = has_kernels(x.dtype(), geometry, layout);
  if (!fast || dispatch_floating(x.dtype(), [&]<class T>() {
        return forward<T>(Reducer::sum, x, y, geometry, layout, &divisor, &power);
      })) {
    reference::lp_pool(x, y.values, geometry, layout, divisor, power, fast);
  }
  return y;
}

Array lp_pool_backward(const Array& grad, const Array& input, const Maxima& y, const Geometry& geometry,
                       const Divisor& divisor, const Power& power) {
  const Layout layout = input.nearest_layout();
  if (std::isinf(power.p)) {
    Array dx = max_pool_backward(grad, y.winners, geometry, layout);
    binary_in_place(Binary::mul, dx, unary(Unary::sign, input));
    return dx;
  }
  const Array x = input.in_layout(layout);
  const Array grads = grad.in_layout(layout);
  Array dx = Array::empty(geometry.input, x.dtype(), layout);
  if (dx.numel() == 0) return dx;
  const bool fast = has_kernels(x.dtype(), geometry, layout);
  const Powers lp{x, y.values, power};
  if (!fast || dispatch_floating(
                   x.dtype(), [&]<class T>() { return sum_backward<T>(grads, dx, geometry, layout, divisor, &lp); })) {
    reference::lp_pool_backward(grads, x, y.values, dx, geometry, layout, divisor, power, fast);
  }
  return dx;
}

}  // namespace tarn::core
