// A solution of ../exercises/conv_gradients.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace conv_gradients {

using tarn::Tensor;

inline Tensor input_gradient(const Tensor& g, const Tensor& w) {
  return tarn::conv2d(g, tarn::flip(w, {2, 3}).transpose(0, 1), {}, {.padding = w.size(2) - 1});
}

inline Tensor weight_gradient(const Tensor& g, const Tensor& x) {
  return tarn::conv2d(x.transpose(0, 1), g.transpose(0, 1)).transpose(0, 1);
}

}  // namespace conv_gradients
