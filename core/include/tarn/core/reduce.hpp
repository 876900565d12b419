#pragma once

#include <tarn/core/elementwise.hpp>

namespace tarn::core {

/// All other reductions are made from these.
enum class Reduce { sum, max, min };

/// Reduces over `axes`, which are distinct and not negative, and keeps them with size 1. Integers sum to int64.
/// A NaN is the maximum and the minimum of any values that include it.
Array reduce(Reduce op, const Array& x, const Shape& axes);

/// What `map` gives, summed over the axes along which `shape` would be broadcast to it. The terms are never stored.
Array map_sum(const Formula& formula, Operands operands, DType dtype, const Shape& shape);

}  // namespace tarn::core
