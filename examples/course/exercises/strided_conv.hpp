// Write a convolution of one signal with a stride and zero padding: y[o] is the sum over j of w[j] * x[o * stride -
// padding + j], where positions outside x count as 0.
#pragma once

#include <tarn/tarn.hpp>

namespace strided_conv {

using tarn::Index;

inline std::vector<double> convolve(const std::vector<double>& x, const std::vector<double>& w, Index stride,
                                    Index padding) {
  std::vector<double> y;
  // Your turn: how many outputs are there, and what is each?
  y.resize(x.size() - w.size() + 1);
  return y;
}

}  // namespace strided_conv
