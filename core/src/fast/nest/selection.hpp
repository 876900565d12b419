// Chooses the kernels that compute an expression, and their order.
#pragma once

#include <tarn/core/expression.hpp>

#include <functional>

#include "fast/nest/arguments.hpp"

namespace tarn::core::fast {

/// One call of a kernel, for each tile.
struct KernelCall {
  enum class Kind { form, map, where, take_windows, add_windows };

  Kind kind;
  std::vector<Expression::Value> operands{};
  std::size_t form = 0;
  kernels::Sink sink = kernels::Sink::store;
  Formula formula = Binary::add;  ///< Of a map.
  AxisSet axes{};                 ///< Those that it loops over.
  Expression::Value result = 0;   ///< It goes to scratch space, unless there is an output.
  const Access* output = nullptr;
};

/// is_in_place(access) tells whether windows are used where they lie, and is_added_to(output) whether that starts as zeros.
std::vector<KernelCall> select_kernels(const Expression& expression, const std::function<bool(const Access&)>& is_in_place,
                                       const std::function<bool(std::size_t)>& is_added_to);

}  // namespace tarn::core::fast
