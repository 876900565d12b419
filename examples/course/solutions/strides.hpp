// A solution of ../exercises/strides.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace strides {

using tarn::Index;

inline float element(const float* data, const tarn::Shape& strides, const tarn::Shape& position) {
  Index offset = 0;
  for (int axis = 0; axis < position.size(); ++axis) offset += position[axis] * strides[axis];
  return data[offset];
}

}  // namespace strides
