// Find an element without tarn's help: `data` points at the view's first element, and the rest is in its strides.
#pragma once

#include <tarn/tarn.hpp>

namespace strides {

using tarn::Index;

inline float element(const float* data, const tarn::Shape& strides, const tarn::Shape& position) {
  Index offset = 0;
  // Your turn: add what each axis contributes. Shapes have [], and a size() that is an int.
  return data[offset];
}

}  // namespace strides
