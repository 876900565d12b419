#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// A last step for each output of a product while it is in a register: max(0, value * scale + shift).
/// `scale` and `shift` have one contiguous entry for each column or channel. Each part is optional.
struct Epilogue {
  Array scale{}, shift{};
  bool relu = false;
};

/// (..., m, k) times (..., k, n), with any strides. The leading axes and the floating dtypes are equal.
Array matmul(const Array& a, const Array& b, const Epilogue& epilogue = {});

}  // namespace tarn::core
