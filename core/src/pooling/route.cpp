// The gradient of max pooling, and unpooling, as a backward pass over slabs.
#include <atomic>

#include "maxima.hpp"
#include "slabs.hpp"

namespace tarn::core {
namespace {

// Routing takes a step for each window that covers a vector of inputs, and scattering a cheaper one for each output.
bool routing_pays(const Geometry& geometry, Layout layout, Index lanes) {
  double windows = 1;
  auto outputs = static_cast<double>(lanes);
  for (const Axis& axis : geometry.axes) {
    if (axis.kind != WindowKind::sliding) return false;
    windows *= static_cast<double>(std::min(ceil_div(axis.span(), axis.stride), axis.output));
    outputs *= static_cast<double>(axis.output) / static_cast<double>(axis.input);
  }
  const bool by_channel = layout == Layout::channels_last && geometry.input[1] > 1;
  const bool fills_vectors =
      by_channel ? geometry.input[1] >= 2 * lanes : geometry.axes[2].input >= std::min<Index>(3 * lanes, 24);
  return fills_vectors && 1.7 * windows <= outputs;
}

}  // namespace

bool route(const Array& values, const Array& indices, const Array& full, const Geometry& geometry, Layout layout) {
  if (!has_kernels(values.dtype(), geometry, layout)) return false;
  return dispatch_floating(values.dtype(), [&]<class T>() {
    const kernels::Table<T>& kernel = kernels::table<T>();
    if (!routing_pays(geometry, layout, kernel.lanes)) return false;
    T* out = full.mutable_data<T>();
    std::atomic<Index> followed = 0;
    for_each_slab<T>(geometry, layout, {Pass::backward}, [&](SlabTask<T>& task) {
      Index hits = 0;
      task.slab.hits = &hits;
      task.slab.source = values.data<T>() + task.source_start;
      task.slab.target = out + task.target_start;
      if (indices.dtype() == int64) {
        task.slab.routes = task.scratch();
        kernel.narrow_indices(indices.data<Index>() + task.source_start,
                              reinterpret_cast<kernels::Cell<T>*>(task.scratch()), task.source_count);
      } else {
        task.slab.routes = indices.data<T>() + task.source_start;
      }
      task.reduce(kernels::Reducer::route);
      followed += hits;
    });
    return followed == values.numel();
  });
}

}  // namespace tarn::core
