#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// All other reductions are made from these.
enum class Reduce { sum, max };

/// Reduces over `axes`, which are distinct and not negative, and keeps them with size 1. Integers sum to int64.
/// A NaN is the maximum of any values that include it.
Array reduce(Reduce op, const Array& x, const Shape& axes);

}  // namespace tarn::core
