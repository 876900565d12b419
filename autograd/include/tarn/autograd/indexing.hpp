// Ops that join and split tensors, or pick elements from them.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// Joins tensors along an axis. They agree on all other axes, and their dtypes are promoted.
Tensor cat(const std::vector<Tensor>& tensors, Index axis = 0);

/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, Index axis = 0);

/// Views of `size` positions each along an axis. The last may have fewer.
std::vector<Tensor> split(const Tensor& x, Index size, Index axis = 0);
/// Views of the given sizes, which add up to the axis.
std::vector<Tensor> split(const Tensor& x, const std::vector<Index>& sizes, Index axis = 0);
std::vector<Tensor> split(const Tensor& x, std::initializer_list<Index> sizes, Index axis = 0);
/// `split` into parts of ceil(length / chunks) positions, of which there may be fewer than `chunks`.
std::vector<Tensor> chunk(const Tensor& x, Index chunks, Index axis = 0);

/// For axis 1 of three: y[i][j][k] = x[i][index[i][j][k]][k]. The int64 `index` has x's rank, is no larger than x on
/// the other axes, and gives the result its shape.
Tensor gather(const Tensor& x, Index axis, const Tensor& index);

/// A copy of x, with each element of `source` added where `gather` would take it from.
Tensor scatter_add(const Tensor& x, Index axis, const Tensor& index, const Tensor& source);

/// A vector of the elements at which the bool `mask` holds, in row-major order. The two broadcast.
Tensor masked_select(const Tensor& x, const Tensor& mask);

/// The slices of x along an axis that a vector of int64 positions names.
Tensor index_select(const Tensor& x, Index axis, const Tensor& index);

/// The rows of `weight` (count, size) that int64 `indices` name: (indices' shape..., size).
Tensor embedding(const Tensor& indices, const Tensor& weight);

/// A copy with the given axes reversed. An empty list reverses none.
Tensor flip(const Tensor& x, const Axes& axes);

/// A copy that is shifted along the given axes, with what leaves one end coming in at the other. Without axes, all
/// elements are shifted in row-major order.
Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes = {});

/// The k largest or smallest values along an axis, sorted. NaN is largest, and of equal values the first comes first.
ValuesAndIndices topk(const Tensor& x, Index k, Index axis = -1, bool largest = true);

/// All values along an axis in order, by the same rules.
ValuesAndIndices sort(const Tensor& x, Index axis = -1, bool descending = false);

}  // namespace tarn
