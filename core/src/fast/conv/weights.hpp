#pragma once

#include "fast/conv/blocks.hpp"

namespace tarn::core {

/// Where a convolution's weights lie: the first, and the steps to the next. Steps may be negative, so the input
/// gradient can use the same weights flipped, and with inputs and outputs swapped.
template <class T>
struct FilterView {
  const T* data;
  Index group, out, in;
  std::array<Index, 3> tap;
};

/// Weights in the order in which the product kernel reads them: a matrix for each group, or under Winograd for each
/// point, cut into panels of `width` outputs.
template <class T>
struct PackedFilters {
  PackedFilters(const ConvBlocks& cut, const FilterView<T>& weights);

  const T* matrix(Index i) const { return data.data() + i * matrix_size; }

  Index width, depth, matrix_size;
  Buffer<T> data;
  FilterView<T> source;  ///< It lasts as long as the weight does.
};

/// The weights of the forward pass.
template <class T>
FilterView<T> view_filters(const Array& weight, Index groups);

/// The forward pass's packed weights, which the weight's storage keeps until its version changes.
template <class T>
std::shared_ptr<const PackedFilters<T>> cached_filters(const Array& weight, Index groups, const ConvBlocks& cut);

}  // namespace tarn::core
