// A solution of ../exercises/strided_conv.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace strided_conv {

using tarn::Index;

inline std::vector<double> convolve(const std::vector<double>& x, const std::vector<double>& w, Index stride,
                                    Index padding) {
  std::vector<double> y;
  for (Index start = -padding; start + std::ssize(w) <= std::ssize(x) + padding; start += stride) {
    double sum = 0;
    Index position = start;
    for (const double weight : w) {
      if (position >= 0 && position < std::ssize(x)) sum += weight * x[static_cast<std::size_t>(position)];
      ++position;
    }
    y.push_back(sum);
  }
  return y;
}

}  // namespace strided_conv
