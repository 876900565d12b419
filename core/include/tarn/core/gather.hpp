// Picking elements by position. Positions are int64, and are not checked here.
#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// Each element of `index` replaced by x's element at the same place, but at that position along `axis`.
Array gather(const Array& x, int axis, const Array& index);

/// Adds each of `values` to the element of the floating `total` that `gather` would take for it.
void scatter_add(const Array& total, int axis, const Array& index, const Array& values);

/// The positions of the k largest or smallest values along an axis, best first. NaN is largest, and ties go to the
/// first.
Array top_positions(const Array& x, Index k, int axis, bool largest);

}  // namespace tarn::core
