// Give the squared distance from each of the N rows of `a` to each of the M rows of `b`, as an (N, M) tensor.
// Use broadcasting, and no loop. Hint: which shape does (N, 1, D) less (1, M, D) have?
#pragma once

#include <tarn/tarn.hpp>

namespace distances {

using tarn::Tensor;

inline Tensor squared_distances(const Tensor& a, const Tensor& b) {
  return tarn::zeros({a.size(0), b.size(0)});  // Your turn.
}

}  // namespace distances
