// This op gives each row's length, y = sqrt(sum of x * x), for x of shape (N, D). Give it its gradient, which is dy/dx
// = x / y. The tape's own is NaN for a row of zeros. Make yours 0 there.
#pragma once

#include <tarn/tarn.hpp>

namespace own_gradient {

using tarn::Tensor;

inline Tensor lengths(const Tensor& x) {
  const Tensor values = x.detach();
  const Tensor y = tarn::sqrt((values * values).sum(1));
  return tarn::record("lengths", {x}, y, [values, y](const Tensor& grad) {
    return std::vector{values};  // Your turn. `grad` has the shape of y.
  });
}

}  // namespace own_gradient
