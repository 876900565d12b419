// With 40 pictures, the check's network learns them by heart and fails on new ones. Write an augmentation that brings
// it to 70%. It gets each batch (N, 1, 16, 16), and must leave each picture's class as it is. These may help:
//
//   tarn::roll(images, {down, right}, {2, 3})     moves the pictures
//   tarn::flip(images, axis)                      mirrors them
//   tarn::randint(low, high, {}).item<Index>()    is a random number from low to high - 1
#pragma once

#include <tarn/tarn.hpp>

namespace augment {

using tarn::Index;
using tarn::Tensor;

inline Tensor augmented(const Tensor& images) {
  return images;  // Your turn.
}

}  // namespace augment
