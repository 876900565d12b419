// Give a convolution's weight random values that keep the signal's size through any number of layers.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>

namespace initialize {

using tarn::Tensor;

// The weight has the shape (outputs, inputs, height, width), and a leaky ReLU follows it: x above 0, and else slope *
// x. With a slope of 0 that is ReLU, and with 1 there is no activation at all.
inline Tensor random_weight(const tarn::Shape& shape, double slope) {
  // Your turn. How many products make one output? What share of the mean square does the activation keep?
  return tarn::randn(shape) * 0.01;
}

}  // namespace initialize
