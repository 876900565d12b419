// Ops that join tensors, or pick elements from them.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// Joins tensors along an axis. They agree on all other axes, and their dtypes are promoted.
Tensor cat(const std::vector<Tensor>& tensors, Index axis = 0);

/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, Index axis = 0);

/// For axis 1 of three: y[i][j][k] = x[i][index[i][j][k]][k]. The int64 `index` has x's rank, is no larger than x on
/// the other axes, and gives the result its shape.
Tensor gather(const Tensor& x, Index axis, const Tensor& index);

/// The slices of x along an axis that a vector of int64 positions names.
Tensor index_select(const Tensor& x, Index axis, const Tensor& index);

/// The rows of `weight` (count, size) that int64 `indices` name: (indices' shape..., size).
Tensor embedding(const Tensor& indices, const Tensor& weight);

/// A copy with the given axes reversed. An empty list reverses none.
Tensor flip(const Tensor& x, const Axes& axes);

/// The k largest or smallest values along an axis, sorted. NaN is largest, and of equal values the first comes first.
ValuesAndIndices topk(const Tensor& x, Index k, Index axis = -1, bool largest = true);

}  // namespace tarn
