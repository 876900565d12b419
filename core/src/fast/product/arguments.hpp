// What the callers of the product kernel share.
#pragma once

#include <tarn/core/matmul.hpp>

#include "fast/table.hpp"

namespace tarn::core::fast {

/// The first element, or null for an undefined array.
template <class T>
const T* data_or_null(const Array& array) {
  return array.defined() ? array.data<T>() : nullptr;
}

template <class T>
kernels::RawEpilogue<T> raw_epilogue(const Epilogue& epilogue) {
  return {data_or_null<T>(epilogue.scale), data_or_null<T>(epilogue.shift), epilogue.relu};
}

/// A matrix whose rows are `pitch` apart, read in panels of `width` columns.
template <class T>
kernels::Panels<T> row_major(const T* data, Index pitch, Index width) {
  return {data, pitch, width, width};
}

/// The offset of each element of a strided box, in row-major order.
inline std::vector<Index> offset_table(const Shape& sizes, const Shape& steps) {
  std::vector<Index> table(static_cast<std::size_t>(std::max<Index>(sizes.numel(), 1)));
  Index filled = sizes.numel() > 0 ? 1 : 0;
  for (int axis = sizes.size() - 1; axis >= 0 && filled > 0; filled *= sizes[axis--]) {
    Index* next = table.data() + filled;
    for (Index i = 1, size = sizes[axis], step = steps[axis]; i < size; ++i) {
      for (Index j = 0; j < filled; ++j) *next++ = table.data()[j] + i * step;
    }
  }
  return table;
}

/// Elements to leave between matrices that are read together, or all would compete for one set of the cache.
inline constexpr Index cache_skew = 16;

/// Multiply-adds that take about as long as `parallel_for`'s unit of cost.
inline constexpr Index products_per_element = 16;

}  // namespace tarn::core::fast
