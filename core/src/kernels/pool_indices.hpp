// The int64 indices that users hold, as the other kernels need them.
#pragma once

#include "reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A vector of indices as cells, with -1 for those that are negative or do not fit.
template <class T>
Cells<T> load_indices(const Index* indices) {
  if constexpr (sizeof(T) == 8) {
    const Cells<T> wide = load(indices);
    return wide | (wide >> 63);
  } else {
    Vec<T> low;
    Vec<T> high;
    load_pairs(reinterpret_cast<const T*>(indices), low, high);
    const Cells<T> narrow = from_bits<Cell<T>>(low.data);
    return select(from_bits<Cell<T>>(high.data) == Cells<T>(0), narrow | (narrow >> 31), Cells<T>(-1));
  }
}

template <class T>
TARN_KERNEL void narrow_indices(const Index* indices, Cell<T>* out, Index n) {
  for_vectors<T>(n, [&](Index i, Index count) { store(out + i, load_indices<T>(indices + i), count); });
}

template <class T>
TARN_KERNEL void take(const T* full, const Index* indices, T* out, Index pixels, Index channels) {
  if (channels == 1) {
    Index i = 0;
    for (; i + lanes<T> <= pixels; i += lanes<T>) store(out + i, gather(full, indices + i));
    for (; i < pixels; ++i) out[i] = full[indices[i]];
    return;
  }
  for (Index at = 0; at < pixels * channels; at += channels) {
    for_vectors<T>(channels, [&](Index c, Index count) {
      // Lanes past the end hold anything, so they are cleared before any arithmetic.
      const Mask<Cell<T>> used = lane_numbers<Cell<T>>() < cells<T>(count);
      const Cells<T> starts = only_where(used, load_indices<T>(indices + at + c)) * cells<T>(channels);
      store(out + at + c, gather(full + c, starts + only_where(used, lane_numbers<Cell<T>>())), count);
    });
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
