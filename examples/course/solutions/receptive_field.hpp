// Work out how much of the picture one output of a stack of layers can see. Chapter 4 has the formula.
#pragma once

#include <tarn/tarn.hpp>

namespace receptive_field {

using tarn::Index;

struct Layer {
  Index kernel, stride = 1, dilation = 1;
};

// The receptive field's width in pixels, from its first to its last. The layers are in the order in which they run.
inline Index width_of_field(const std::vector<Layer>& layers) {
  Index width = 1, jump = 1;
  for (const Layer& layer : layers) {
    width += (layer.kernel - 1) * layer.dilation * jump;
    jump *= layer.stride;
  }
  return width;
}

// A stack of at most five layers with kernels of 3 and strides of 1, whose field is at least 63 pixels wide.
inline std::vector<Layer> wide_stack() { return {{3, 1, 1}, {3, 1, 2}, {3, 1, 4}, {3, 1, 8}, {3, 1, 16}}; }

}  // namespace receptive_field
