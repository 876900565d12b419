// A solution of ../exercises/own_gradient.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace own_gradient {

using tarn::Tensor;

inline Tensor lengths(const Tensor& x) {
  const Tensor values = x.detach();
  const Tensor y = tarn::sqrt((values * values).sum(1));
  return tarn::record("lengths", {x}, y, [values, y](const Tensor& grad) {
    const Tensor shares = tarn::where(y > 0, grad / y, 0);
    return std::vector{values * shares.unsqueeze(1)};
  });
}

}  // namespace own_gradient
