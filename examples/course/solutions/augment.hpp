// A solution of ../exercises/augment.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace augment {

using tarn::Index;
using tarn::Tensor;

inline Tensor augmented(const Tensor& images) {
  const auto between = [](Index low, Index high) { return tarn::randint(low, high + 1, {}).item<Index>(); };
  Tensor changed = tarn::roll(images, {between(-3, 3), between(-3, 3)}, {2, 3});
  for (const Index axis : {2, 3}) {
    if (between(0, 1) == 1) changed = tarn::flip(changed, axis);
  }
  return between(0, 1) == 1 ? changed.transpose(2, 3) : changed;
}

}  // namespace augment
