// How elementwise ops and reductions line up their operands.
#pragma once

#include <tarn/core/elementwise.hpp>

#include "array/walk.hpp"

namespace tarn::core {

/// The shape with leading axes of size 1, up to a rank.
inline Shape with_rank(Shape shape, int rank) {
  while (shape.size() < rank) shape = shape.with(0, 1);
  return shape;
}

/// The shape that operands broadcast to, and the order of its axes in the first operand that fills it.
struct Broadcast {
  Broadcast(std::string_view op, const Operands& operands);
  explicit Broadcast(const Array& result) : shape(result.shape()), order(result.memory_order()) {}

  Array allocate(DType dtype) const { return Array::empty_in_order(shape, dtype, order); }
  /// Walks the result and then the operands, which are copied if need be so that their steps are 0 or 1.
  Walk walk(const Array& result, Operands& operands) const;

  Shape shape, order;
};

}  // namespace tarn::core
