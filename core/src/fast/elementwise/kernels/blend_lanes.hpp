// Resampling along contiguous lines, where each lane of a vector has taps of its own.
#pragma once

#include "fast/simd/rearrange.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// `Count` lines share the loads of the table.
template <class T, int Count>
void blend_together(const LaneTaps<T>& taps, const T* x, T* y) {
  for (Index v = 0, first = 0; first < taps.outputs; ++v, first += lanes<T>) {
    Vec<T> totals[Count];
    repeat<Count>([&](int i) { totals[i] = load(taps.initial + first); });
    for (Index step = taps.starts[v]; step < taps.starts[v + 1]; ++step) {
      const auto offsets = load(taps.offsets + step * lanes<T>);
      const Vec<T> weights = load(taps.weights + step * lanes<T>);
      repeat<Count>([&](int i) {
        const Vec<T> values = pick(x + i * taps.inputs + taps.bases[step], offsets);
        totals[i] = select(weights == Vec<T>(0), totals[i], mul_add(values, weights, totals[i]));
      });
    }
    repeat<Count>([&](int i) { store(y + i * taps.outputs + first, totals[i], taps.outputs - first); });
  }
}

template <class T>
TARN_KERNEL void blend_lanes(const LaneTaps<T>& given, Index lines, const T* x, T* y) {
  const LaneTaps<T> taps = given;
  Index line = 0;
  for (; line + 4 <= lines; line += 4) blend_together<T, 4>(taps, x + line * taps.inputs, y + line * taps.outputs);
  for (; line < lines; ++line) blend_together<T, 1>(taps, x + line * taps.inputs, y + line * taps.outputs);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
