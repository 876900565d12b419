// A solution of ../exercises/distances.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace distances {

using tarn::Tensor;

inline Tensor squared_distances(const Tensor& a, const Tensor& b) {
  const Tensor differences = a.unsqueeze(1) - b.unsqueeze(0);
  return (differences * differences).sum(2);
}

}  // namespace distances
