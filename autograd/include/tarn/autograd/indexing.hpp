// Ops that join tensors, or pick elements from them.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// Joins tensors along an axis. They agree on all other axes, and their dtypes are promoted.
Tensor cat(const std::vector<Tensor>& tensors, Index axis = 0);

/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, Index axis = 0);

}  // namespace tarn
