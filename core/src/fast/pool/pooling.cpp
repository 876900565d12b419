// Pooling over sliding or adaptive windows: each op is a plan for a reducer, and perhaps a step before and after it.
#include "fast/fast.hpp"
#include "fast/pool/pool_plan.hpp"

namespace tarn::core::fast {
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

template <class T>
void run_pass(const Geometry& geometry, Layout layout, const PoolKind& kind, const PoolJob<T>& job) {
  PoolPlan<T>::cached(geometry, layout, kind)->run(job);
}

}  // namespace

bool can_pool(DType dtype, const Geometry& geometry, Layout layout) {
  const Index unit =
      std::max(geometry.input_pixels(), geometry.output_pixels()) * unit_channels(geometry.input, layout);
  return has_simd() && geometry.input[0] > 0 && geometry.input[1] > 0 &&
         (dtype == float64 || (dtype == float32 && unit < Index{1} << 30));
}

void max_pool(const Array& x, const MaxPooled& y, const Geometry& geometry, Layout layout) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    const PoolJob<T> job{x.data<T>(), y.values.writable<T>(), argmax_out<T>(y.argmax)};
    run_pass(geometry, layout, {Pass::forward, job.argmax.reducer()}, job);
  });
}

void avg_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    run_pass<T>(geometry, layout, {Pass::forward, Reducer::sum, divisor}, {x.data<T>(), y.writable<T>()});
  });
}

// Each input gets the sum of grad / divisor over the windows that cover it.
void avg_pool_backward(const Array& grad, const Array& dx, const Geometry& geometry, Layout layout,
                       const Divisor& divisor) {
  dispatch_floating(grad.dtype(), [&]<class T>() {
    run_pass<T>(geometry, layout, {Pass::backward, Reducer::sum, divisor, true}, {grad.data<T>(), dx.writable<T>()});
  });
}

// This is average pooling with a power before it and a root after it, each applied while a slab is in the cache.
bool lp_pool(const Array& x, const Array& y, const Geometry& geometry, Layout layout, const Divisor& divisor,
             const Power& power) {
  return dispatch_floating(x.dtype(), [&]<class T>() {
    PowerSteps<T> step{power};
    run_pass<T>(geometry, layout, {Pass::forward, Reducer::sum, divisor, true},
                {.source = x.data<T>(),
                 .target = y.writable<T>(),
                 .before = power.is_plain_sum() ? nullptr : step(PowerStep::term),
                 .after = step(PowerStep::root)});
    return !step.left_nan;
  });
}

// dx = x^(p - 1) * (the sum of grad / divisor * y^(1 - p) over the windows that cover x).
bool lp_pool_backward(const Array& grad, const Array& x, const Array& y, const Array& dx, const Geometry& geometry,
                      Layout layout, const Divisor& divisor, const Power& power) {
  return dispatch_floating(x.dtype(), [&]<class T>() {
    PowerSteps<T> step{power};
    run_pass<T>(geometry, layout, {Pass::backward, Reducer::sum, divisor, true},
                {.source = grad.data<T>(),
                 .target = dx.writable<T>(),
                 .before = step(PowerStep::outer_grad, y.data<T>()),
                 .after = power.is_plain_sum() ? nullptr : step(PowerStep::inner_grad, x.data<T>())});
    return !step.left_nan;
  });
}

void infinite_lp_pool(const Array& x, const MaxPooled& y, const Geometry& geometry, Layout layout, const Power& power) {
  dispatch_floating(x.dtype(), [&]<class T>() {
    PowerSteps<T> step{power};
    const PoolJob<T> job{x.data<T>(), y.values.writable<T>(), argmax_out<T>(y.argmax), step(PowerStep::term),
                         step(PowerStep::root)};
    run_pass(geometry, layout, {Pass::forward, job.argmax.reducer(), {}, true}, job);
  });
}

PreparedPooling prepare_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor* divisor) {
  const PoolKind kind =
      divisor != nullptr ? PoolKind{Pass::forward, Reducer::sum, *divisor} : PoolKind{Pass::forward, Reducer::max};
  return dispatch_floating(dtype, [&]<class T>() -> PreparedPooling {
    return [plan = PoolPlan<T>::cached(geometry, layout, kind)](const Array& x, const Array& y) {
      plan->run({x.data<T>(), y.writable<T>()});
    };
  });
}

}  // namespace tarn::core::fast
