// For y = conv2d(x, w), with stride 1 and no padding, write both gradients with tarn::conv2d alone, and no tape.
// x is (N, C, H, W), w is (K, C, k, k), and g is the gradient of y. You will want these:
//
//   tarn::conv2d(x, w, {}, {.padding = p})    where {} means no bias
//   tarn::flip(w, {2, 3})                     reverses those axes
//   w.transpose(0, 1)
#pragma once

#include <tarn/tarn.hpp>

namespace conv_gradients {

using tarn::Tensor;

inline Tensor input_gradient(const Tensor& g, const Tensor& w) {
  return g;  // Your turn. The K channels of g must become C.
}

inline Tensor weight_gradient(const Tensor& g, const Tensor& x) {
  return g;  // Your turn. A convolution adds up over channels, and this one must add up over the N samples.
}

}  // namespace conv_gradients
