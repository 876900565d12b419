#pragma once

#include <tarn/core/array.hpp>
#include <tarn/core/parallel.hpp>

namespace tarn::core {

/// One number for each of up to three arrays that are walked together.
using Offsets = std::array<Index, 3>;

/// Visits arrays of one shape together, a row at a time, in the first one's memory order. Axes that follow one
/// another in all of the arrays are merged, so that rows are as long as they can be.
class Walk {
 public:
  explicit Walk(std::initializer_list<const Array*> arrays);

  /// The distance between the elements of a row, in each array.
  Offsets steps() const { return {strides_[0][-1], strides_[1][-1], strides_[2][-1]}; }

  /// Calls `body(starts, length)` for rows or parts of rows, in parallel. `cost` is that of one element.
  void run(Callback<const Offsets&, Index> body, Index cost = 1) const;

  /// The same for elements [begin, end), in order, on this thread.
  void run_range(Callback<const Offsets&, Index> body, Index begin, Index end) const;

  /// The merged axes, of which the last is the row, and an array's strides along them.
  const Shape& shape() const { return shape_; }
  const Shape& strides(std::size_t array) const { return strides_[array]; }

 private:
  Shape shape_;
  std::array<Shape, 3> strides_;
};

}  // namespace tarn::core
