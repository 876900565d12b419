// Picking elements by their int64 positions.
#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// Throws, naming `op`, unless `index` holds int64 positions along that axis of `shape`.
void check_positions(std::string_view op, const Array& index, const Shape& shape, int axis);

/// Each element of `index` replaced by x's element at the same place, but at that position along `axis`.
Array gather(const Array& x, int axis, const Array& index);

/// Adds each of `values` to the element of `total` that `gather` would take for it.
void scatter_add(const Array& total, int axis, const Array& index, const Array& values);

/// The row-major positions at which a bool array is true.
Array true_positions(const Array& mask);

/// Fills `whole`, a new array without gaps, with the parts, one after the other along `axis`.
void concatenate(const std::vector<const Array*>& parts, int axis, const Array& whole);

/// A copy with the given axes reversed. They are distinct, and not negative.
Array flip(const Array& x, const Shape& axes);

}  // namespace tarn::core
