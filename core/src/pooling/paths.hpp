// The ways of pooling besides tiles, and what they share. Arrays are dense, in the layout that is passed.
#pragma once

#include <tarn/core/pooling.hpp>

#include "../kernels/kernels.hpp"

namespace tarn::core {

/// Whether the SIMD kernels can take this dtype, with positions up to `positions` in their lanes.
bool has_kernels(DType dtype, Index positions);

/// Uninitialised results. `narrow` allows winners as wide as the values.
Maxima make_maxima(const Geometry& geometry, DType dtype, Layout layout, Winners winners, bool narrow);

template <class T>
kernels::WinnerSink<T> sink_of(const Array& winners) {
  if (!winners.defined()) return {};
  if (winners.dtype() == int64) return {.wide = winners.mutable_data<Index>()};
  return {.narrow = static_cast<kernels::Cell<T>*>(winners.mutable_bytes())};
}

/// Whether planar windows have rows so long that lanes are better laid along them than across planes.
bool has_long_rows(const Geometry& geometry, Layout layout);
void max_pool_long_rows(const Array& x, const Maxima& y, const Geometry& geometry);
void avg_pool_long_rows(const Array& x, const Array& y, const Geometry& geometry, const Divisor& divisor);

/// Zeros, plus each gradient at its winner.
void scatter_add(const Array& grad, const Array& winners, const Array& dx, Layout layout);

}  // namespace tarn::core
