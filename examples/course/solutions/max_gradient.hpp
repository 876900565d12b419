// A solution of ../exercises/max_gradient.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace max_gradient {

inline std::vector<double> backward(const std::vector<double>& x, const std::vector<double>& grad, std::size_t kernel,
                                    std::size_t stride) {
  std::vector<double> result(x.size());
  for (std::size_t window = 0; window < grad.size(); ++window) {
    const std::size_t start = window * stride;
    std::size_t winner = start;
    for (std::size_t i = start + 1; i < start + kernel; ++i) {
      if (x[i] > x[winner]) winner = i;
    }
    result[winner] += grad[window];
  }
  return result;
}

}  // namespace max_gradient
