#pragma once

#include "array/broadcast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

/// What parallel_for should know of a formula.
inline Index cost_of(const Formula& formula) {
  const int row = formula.row;
  return (formula.is_binary ? is_long(static_cast<Binary>(row)) : is_long(static_cast<Unary>(row))) ? 4 : 1;
}

/// Runs a formula on a tile of a Broadcast's walk.
template <class T>
void map_tile(const Formula& formula, const Walk& walk, const Operands& operands, const Tile& tile,
              kernels::Rows<T> target) {
  kernels::MapTile<T> args{.target = target, .rows = tile.rows, .columns = tile.columns};
  for (std::size_t i = 0; i < operands.size() && operands[i].defined(); ++i)
    args.operands[i] = {operands[i].data<T>() + tile.at[i + 1], walk.pitches()[i + 1], walk.steps()[i + 1]};
  kernels::table<T>().map(formula, args);
}

}  // namespace tarn::core::fast
