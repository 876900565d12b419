#include <tarn/core/ready.hpp>

#include "fast/pool/pool_plan.hpp"

namespace tarn::core {
namespace {

ReadyPooling ready_pool(const Geometry& geometry, Layout layout, DType dtype, const PoolKind& kind) {
  if (!has_kernels(dtype, geometry, layout)) return {};
  return dispatch_floating(dtype, [&]<class T>() -> ReadyPooling {
    return [plan = PoolPlan<T>::cached(geometry, layout, kind)](const Array& x, const Array& y) {
      plan->run({.source = x.data<T>(), .target = y.writable<T>()});
    };
  });
}

}  // namespace

ReadyPooling ready_max_pool(const Geometry& geometry, Layout layout, DType dtype) {
  return ready_pool(geometry, layout, dtype, {Pass::forward, Reducer::max});
}

ReadyPooling ready_avg_pool(const Geometry& geometry, Layout layout, DType dtype, const Divisor& divisor) {
  return ready_pool(geometry, layout, dtype, {Pass::forward, Reducer::sum, divisor});
}

}  // namespace tarn::core
