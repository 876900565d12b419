// How elementwise ops and reductions line up their operands.
#pragma once

#include <tarn/core/elementwise.hpp>

#include "array/walk.hpp"
#include "fast/table.hpp"

namespace tarn::core {

/// The shape that operands broadcast to, and the order of its axes in the first operand that fills it.
struct Frame {
  Frame(std::string_view op, const Operands& operands);
  explicit Frame(const Array& result) : shape(result.shape()), order(result.memory_order()) {}

  Array allocate(DType dtype) const { return Array::empty_in_order(shape, dtype, order); }
  /// Walks the result and then the operands, which are copied if need be so that their steps are 0 or 1.
  Walk walk(const Array& result, Operands& operands) const;

  Shape shape, order;
};

/// What parallel_for should know of a formula.
Index cost_of(const Formula& formula);

/// Runs a formula on a tile of a Frame's walk.
template <class T>
void map_tile(const Formula& formula, const Walk& walk, const Operands& operands, const Tile& tile,
              kernels::Rows<T> target) {
  kernels::MapTile<T> args{.target = target, .rows = tile.rows, .columns = tile.columns};
  for (std::size_t i = 0; i < operands.size() && operands[i].defined(); ++i)
    args.operands[i] = {operands[i].data<T>() + tile.at[i + 1], walk.pitches()[i + 1], walk.steps()[i + 1]};
  kernels::table<T>().map(formula, args);
}

}  // namespace tarn::core
