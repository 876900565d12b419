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
  // Your turn. Keep the width so far, and how many pixels lie between two neighbouring outputs.
  return 1;
}

// A stack of at most five layers with kernels of 3 and strides of 1, whose field is at least 63 pixels wide.
inline std::vector<Layer> wide_stack() {
  return {{3}, {3}, {3}, {3}, {3}};  // Your turn.
}

}  // namespace receptive_field
