// Step 7: max pooling, with the indices that its gradient needs. Read chapter 5.
#include <algorithm>

#include "pond/pond.hpp"

namespace pond {

Maxima max_pool_with_indices(const Array& x, const Windows& windows) {
  // Make x contiguous. It is then N * C planes, one after another, and each is pooled by itself. The window of output
  // (row, column) starts at row * stride - padding. Leave out its taps that lie in the padding.
  todo("max_pool_with_indices");
}

Array max_unpool(const Array& values, const std::vector<Index>& indices, const Shape& shape) {
  // An index counts within its own plane. One element can win several windows. `values` need not be contiguous.
  todo("max_unpool");
}

Tensor max_pool2d(const Tensor& x, const Windows& windows) {
  // Unpooling is the backward pass.
  todo("max_pool2d");
}

}  // namespace pond
