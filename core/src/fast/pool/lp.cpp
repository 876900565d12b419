// LP pooling is average pooling with a power before it and a root after it, each applied while a slab is in the cache.
// Where those would overflow or underflow, the kernel leaves NaN, and the reference loops redo just those elements.
#include <cmath>

#include "fast/pool/pool_plan.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

using kernels::PowerStep;

// Makes steps for a PoolJob, and notes whether any of them left a NaN.
template <class T>
struct PowerSteps {
  // `other` is the whole array that the step needs besides the values, if it needs one.
  typename PoolJob<T>::Map operator()(PowerStep step, const T* other = nullptr) {
    return [this, step, other](const T* values, T* mapped, Index start, Index count) {
      if (kernels::table<T>().power_step(step, power, values, other != nullptr ? other + start : other, mapped, count))
        left_nan = true;
    };
  }

  const Power& power;
  std::atomic<bool> left_nan = false;
};

}  // namespace

bool Power::keeps_sign() const {
  return !absolute && std::abs(p) < 0x1p53 && p == std::trunc(p) && static_cast<Index>(p) % 2 != 0;
}

Array lp_pool(const Array& input, const Geometry& geometry, const Divisor& divisor, const Power& power) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  Array y = Array::empty(geometry.output, x.dtype(), layout);
  const bool by_kernel = has_kernels(x.dtype(), geometry, layout);
  const bool finished =
      by_kernel && dispatch_floating(x.dtype(), [&]<class T>() {
        PowerSteps<T> step{power};
        const auto plan = PoolPlan<T>::cached(geometry, layout, {Pass::forward, Reducer::sum, divisor, true});
        plan->run({.source = x.data<T>(),
                   .target = y.writable<T>(),
                   .before = power.is_plain_sum() ? nullptr : step(PowerStep::term),
                   .after = step(PowerStep::root)});
        return !step.left_nan;
      });
  if (!finished) reference::lp_pool(x, y, geometry, layout, divisor, power, by_kernel);
  return y;
}

// dx = x^(p - 1) * (the sum of grad / divisor * y^(1 - p) over the windows that cover x).
Array lp_pool_backward(const Array& output_grad, const Array& input, const Array& y, const Geometry& geometry,
                       const Divisor& divisor, const Power& power) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  const Array grad = output_grad.in_layout(layout);
  Array dx = Array::empty(geometry.input, x.dtype(), layout);
  const bool by_kernel = has_kernels(x.dtype(), geometry, layout);
  const bool finished =
      by_kernel && dispatch_floating(x.dtype(), [&]<class T>() {
        PowerSteps<T> step{power};
        const auto plan = PoolPlan<T>::cached(geometry, layout, {Pass::backward, Reducer::sum, divisor, true});
        plan->run({.source = grad.data<T>(),
                   .target = dx.writable<T>(),
                   .before = step(PowerStep::outer_grad, y.data<T>()),
                   .after = power.is_plain_sum() ? nullptr : step(PowerStep::inner_grad, x.data<T>())});
        return !step.left_nan;
      });
  if (!finished) reference::lp_pool_backward(grad, x, y, dx, geometry, layout, divisor, power, by_kernel);
  return dx;
}

// This is max pooling of |x| or of -|x|, and has that gradient times the sign of x.
MaxPooled infinite_lp_pool(const Array& input, const Geometry& geometry, const Power& power, Track track) {
  const Layout layout = input.nearest_layout();
  const Array x = input.in_layout(layout);
  if (!has_kernels(x.dtype(), geometry, layout)) {
    const Array sizes = unary(Unary::abs, x);
    const MaxPooled y = max_pool(power.p > 0 ? sizes : unary(Unary::neg, sizes), geometry, track);
    return {unary(Unary::abs, y.values), y.argmax};
  }
  MaxPooled y = allocate_maxima(geometry, x.dtype(), layout, track);
  dispatch_floating(x.dtype(), [&]<class T>() {
    PowerSteps<T> step{power};
    const Reducer reducer = track == Track::nothing ? Reducer::max : Reducer::max_with_index;
    const auto plan = PoolPlan<T>::cached(geometry, layout, {Pass::forward, reducer, {}, true});
    plan->run(
        {x.data<T>(), y.values.writable<T>(), argmax_out<T>(y.argmax), step(PowerStep::term), step(PowerStep::root)});
  });
  return y;
}

}  // namespace tarn::core
