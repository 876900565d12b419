// The int64 indices that users hold, as the other kernels need them.
#pragma once

#include "fast/pool/kernels/reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A vector of indices as cells, with -1 for those that are negative or do not fit.
template <class T>
Positions<T> load_indices(const Index* indices) {
  if constexpr (sizeof(T) == 8) {
    const Positions<T> wide = load(indices);
    return wide | (wide >> 63);
  } else {
    Vec<T> low;
    Vec<T> high;
    load_pairs(reinterpret_cast<const T*>(indices), low, high);
    const Positions<T> narrow = from_bits<Position<T>>(low.data);
    return select(from_bits<Position<T>>(high.data) == Positions<T>(0), narrow | (narrow >> 31), Positions<T>(-1));
  }
}

template <class T>
TARN_KERNEL void narrow_indices(const Index* indices, Position<T>* out, Index n) {
  for_vectors<T>(n, [&](Index i, Index count) { store(out + i, load_indices<T>(indices + i), count); });
}

template <class T>
TARN_KERNEL void take(const T* full, const Index* indices, T* out, Index n) {
  Index i = 0;
  for (; i + lanes<T> <= n; i += lanes<T>) store(out + i, gather(full, indices + i));
  for (; i < n; ++i) out[i] = full[indices[i]];
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
