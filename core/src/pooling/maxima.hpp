// What sliding, adaptive and fractional max pooling share. Arrays are dense, in the layout that is passed.
#pragma once

#include <tarn/core/pooling.hpp>

#include "../kernels/kernels.hpp"

namespace tarn::core {

/// Whether the SIMD kernels can take this dtype, with the offsets of a plane or channels-last sample in their lanes.
inline bool has_kernels(DType dtype, const Geometry& geometry, Layout layout) {
  const Index unit =
      std::max(geometry.input_pixels(), geometry.output_pixels()) * (layout == Layout::planar ? 1 : geometry.input[1]);
  return kernels::table<float>().vectorised() && (dtype == float64 || (dtype == float32 && unit < Index{1} << 30));
}

/// Uninitialised results. `narrow` allows winners as wide as the values.
inline Maxima make_maxima(const Geometry& geometry, DType dtype, Layout layout, Winners winners, bool narrow) {
  Maxima y{Array::empty(geometry.output, dtype, layout), {}};
  if (winners == Winners::none) return y;
  y.winners = Array::empty(geometry.output, narrow && winners == Winners::for_backward ? dtype : int64, layout);
  return y;
}

template <class T>
kernels::WinnerSink<T> sink_of(const Array& winners) {
  if (!winners.defined()) return {};
  if (winners.dtype() == int64) return {.wide = winners.mutable_data<Index>()};
  return {.narrow = static_cast<kernels::Cell<T>*>(winners.mutable_bytes())};
}

/// Fills `full` with zeros plus each value at its index, by asking each element of `full` whether it won a window
/// that covers it. That takes whole vectors, but only pays for small windows. Returns false, with `full` undefined, if
/// it does not pay or an index lies outside its window.
bool route(const Array& values, const Array& indices, const Array& full, const Geometry& geometry, Layout layout);

}  // namespace tarn::core
