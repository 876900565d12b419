// Chooses the kernels that compute an expression, and their order.
#pragma once

#include "fast/nest/arguments.hpp"
#include "fast/nest/tiling.hpp"

namespace tarn::core::fast {

/// One call of a kernel, for each tile.
struct KernelCall {
  enum class Kind { form, map, where, transpose, take_windows, add_windows };

  Kind kind = Kind::form;
  std::vector<Expression::Value> operands{};
  std::size_t form = 0;
  kernels::Sink sink = kernels::Sink::store;
  Formula formula = Binary::add;  ///< Of a map.
  AxisSet axes{};                 ///< Those that it loops over.
  Expression::Value result = 0;   ///< It goes to scratch space, unless there is an output.
  std::optional<Access> output{};
};

/// How the kernels reach a tile of an array.
enum class Reach {
  directly,
  by_table,    ///< Only forms can. Their rows are the channels of one tap of one pixel.
  by_strips,   ///< Windows are copied to scratch space, and their gradients are added from there.
  transposed,  ///< The same with a transposition.
};
Reach reach_of(const Access& access, const NestTiling& tiling);

std::vector<KernelCall> select_kernels(const Expression& expression, const NestTiling& tiling, const NestTasks& tasks);

}  // namespace tarn::core::fast
