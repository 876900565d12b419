// Sums and maxima along and across contiguous rows.
#pragma once

#include "kernels/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

using core::Reduce;

// Calls body(the merging function, its neutral value).
template <class T, class Body>
auto with_reduction(Reduce op, Body body) {
  using V = Vec<T>;
  if (op == Reduce::sum) return body([](V a, V b) { return a + b; }, T(0));
  return body([](V a, V b) { return maximum(a, b); }, -infinity<T>);
}

template <class T>
TARN_KERNEL T reduce_row(Reduce op, const T* x, Index n) {
  if (n > 128 * lanes<T>) {  // Adding halves keeps a long sum accurate.
    const Index half = n / 2 / lanes<T> * lanes<T>;
    const T halves[] = {reduce_row(op, x, half), reduce_row(op, x + half, n - half)};
    return op == Reduce::sum       ? halves[0] + halves[1]
           : std::isnan(halves[1]) ? halves[1]
                                   : std::max(halves[0], halves[1]);
  }
  return with_reduction<T>(op, [=](auto merge, T neutral) {
    Vec<T> parts[4];
    repeat<4>([&](int u) { parts[u] = Vec<T>(neutral); });
    Index i = 0;
    for (; i + 4 * lanes<T> <= n; i += 4 * lanes<T>) {
      repeat<4>([&](int u) { parts[u] = merge(parts[u], load(x + i + u * lanes<T>)); });
    }
    for (; i + lanes<T> <= n; i += lanes<T>) parts[0] = merge(parts[0], load(x + i));
#if TARN_VECTOR_BYTES > 0
    if (i < n)
      parts[1] = merge(parts[1], select(lane_numbers<T>() < static_cast<T>(n - i), load(x + i), Vec<T>(neutral)));
#endif
    return fold(merge(merge(parts[0], parts[1]), merge(parts[2], parts[3])), merge);
  });
}

template <class T>
TARN_KERNEL void reduce_columns(Reduce op, Rows<const T> x, Index rows, Index columns, T* y) {
  with_reduction<T>(op, [=](auto merge, T neutral) {
    for_column_blocks<T>(columns, [&]<int U>(Index first) {
      Vec<T> totals[U];
      repeat<U>([&](int u) { totals[u] = Vec<T>(neutral); });
      for (Index r = 0; r < rows; ++r) {
        repeat<U>([&](int u) { totals[u] = merge(totals[u], load(x.data + r * x.pitch + first + u * lanes<T>)); });
      }
      repeat<U>([&](int u) { store(y + first + u * lanes<T>, totals[u], columns - first - u * lanes<T>); });
    });
  });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
