// With 40 pictures, the check's network learns them by heart and fails on new ones. Write an augmentation that brings
// it to 70%. It gets each batch (N, 1, 16, 16), and must leave each picture's class as it is. Try tarn::roll,
// tarn::flip and transpose, with tarn::randint(low, high, {}).item<Index>() for a random number.
#pragma once

#include <tarn/tarn.hpp>

namespace augment {

using tarn::Tensor;

inline Tensor augmented(const Tensor& images) {
  return images;  // Your turn.
}

}  // namespace augment
