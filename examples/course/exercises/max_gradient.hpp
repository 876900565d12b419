// Write the backward pass of max pooling on one signal, for windows of `kernel` values that start `stride` apart.
// `grad` has a number for each window. Of equal maxima, the first wins. Mind that windows may overlap.
#pragma once

#include <tarn/tarn.hpp>

namespace max_gradient {

inline std::vector<double> backward(const std::vector<double>& x, const std::vector<double>& grad, std::size_t kernel,
                                    std::size_t stride) {
  std::vector<double> result(x.size());
  for (std::size_t window = 0; window < grad.size(); ++window) {
    result[window * stride + kernel - 1] = grad[window];  // Your turn.
  }
  return result;
}

}  // namespace max_gradient
