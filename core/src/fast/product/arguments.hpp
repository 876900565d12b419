// What the callers of the product kernel share.
#pragma once

#include <tarn/core/matmul.hpp>

#include "fast/table.hpp"

namespace tarn::core {

/// The first element, or null for an undefined array.
template <class T>
const T* data_or_null(const Array& array) {
  return array.defined() ? array.data<T>() : nullptr;
}

template <class T>
kernels::RawEpilogue<T> raw_epilogue(const Epilogue& epilogue) {
  return {data_or_null<T>(epilogue.scale), data_or_null<T>(epilogue.shift), epilogue.relu};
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

/// Multiply-adds that take about as long as `parallel_for`'s unit of cost.
inline constexpr Index products_per_element = 8;

}  // namespace tarn::core
