// Sums, maxima and minima along and across contiguous rows.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

using core::Reduce;

// Calls body(the merging function, its neutral value).
template <class T, class Body>
auto with_reduction(Reduce op, Body body) {
  using V = Vec<T>;
  if (op == Reduce::sum) return body([](V a, V b) { return a + b; }, T(0));
  if (op == Reduce::max) return body([](V a, V b) { return maximum(a, b); }, -infinity<T>);
  return body([](V a, V b) { return minimum(a, b); }, infinity<T>);
}

template <class T>
TARN_KERNEL void reduce_rows(Reduce op, Rows<const T> x, Index rows, Index columns, Rows<T> y) {
  with_reduction<T>(op, [=](auto merge, T neutral) {
    for (Index r = 0; r < rows; ++r) {
      const T* row = x.data + r * x.pitch;
      Vec<T> total(neutral);
      Index i = 0;
      for (; i + 4 * lanes<T> <= columns; i += 4 * lanes<T>) {
        const auto pair = [&](Index first) { return merge(load(row + first), load(row + first + lanes<T>)); };
        total = merge(total, merge(pair(i), pair(i + 2 * lanes<T>)));
      }
      for (; i < columns; i += lanes<T>) total = merge(total, first_lanes(load(row + i), columns - i, neutral));
      y.data[r * y.pitch] = fold(total, merge);
    }
  });
}

template <class T>
TARN_KERNEL void reduce_columns(Reduce op, Rows<const T> x, Index rows, Index columns, Rows<T> y) {
  with_reduction<T>(op, [=](auto merge, T neutral) {
    for_column_blocks<T>(columns, [&]<int U>(Index first) {
      Vec<T> totals[U];
      repeat<U>([&](int u) { totals[u] = Vec<T>(neutral); });
      for (Index r = 0; r < rows; ++r) {
        repeat<U>([&](int u) { totals[u] = merge(totals[u], load(x.data + r * x.pitch + first + u * lanes<T>)); });
      }
      repeat<U>([&](int u) { store(y.data + first + u * lanes<T>, totals[u], columns - first - u * lanes<T>); });
    });
  });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
