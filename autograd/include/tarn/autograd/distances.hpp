// Lengths of vectors, and distances between them. The gradient of a length of 0 is 0.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// sum(|x|^ord)^(1 / ord) over `axes`. An `ord` of infinity gives the greatest |x|, minus infinity the least, and 0 the
/// count of those that are not 0.
Tensor vector_norm(const Tensor& x, double ord = 2, const Axes& axes = {}, bool keepdim = false);

/// For `normalize`.
struct NormalizeOptions {
  double p = 2;
  Axes dim = 1;
  double eps = 1e-12;  ///< The least length to divide by.
};

/// x over its p-norm.
Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

/// The cosine of the angle between vectors along an axis. The tensors broadcast, and lengths count as at least `eps`.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, Index axis = 1, double eps = 1e-8);

/// The p-norm distance from each row of (..., P, M) to each row of (..., R, M): (..., P, R). Equal rows give exactly 0.
Tensor cdist(const Tensor& a, const Tensor& b, double p = 2);

}  // namespace tarn
