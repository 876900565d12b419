// Write gated pooling (Lee, Gallagher and Tu, 2016) from tarn's ops. For each 2x2 window with the values v:
//
//   share = sigmoid(sum of mask * v)
//   y = share * max(v) + (1 - share) * mean(v)
//
// The mask has the shape (4). It is learned, and starts at 0. The maximum along the last axis is v.amax(-1).
#pragma once

#include <tarn/tarn.hpp>

namespace gated_pool {

namespace nn = tarn::nn;
using tarn::Tensor;

struct GatedPool : nn::Layer {
  // Your turn: register a parameter named mask, and use it.

  Tensor forward(const Tensor& x) const override { return tarn::windows2d(x, 2).mean(-1); }
};

}  // namespace gated_pool
