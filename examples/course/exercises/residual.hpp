// A block of two convolutions, of which any number can be stacked. As it is, a stack of 12 learns nothing.
#pragma once

#include <tarn/tarn.hpp>

namespace residual {

namespace nn = tarn::nn;
using tarn::Tensor;

struct Block : nn::Layer {
  nn::Conv2d& first = add("first", nn::Conv2d(8, 8, 3, {.padding = 1}));
  nn::Conv2d& second = add("second", nn::Conv2d(8, 8, 3, {.padding = 1}));

  // Your turn: add a shortcut, and a parameter that makes a new block give back exactly its input.
  Tensor forward(const Tensor& x) const override { return second(tarn::relu(first(x))); }
};

}  // namespace residual
