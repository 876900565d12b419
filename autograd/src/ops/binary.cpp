// The ops that the rows of binary_table.hpp give.
#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/core/formula_steps.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>

namespace tarn {

using namespace ops;

namespace {

using core::Binary;
using core::Formula;

Tensor gradient_on_tensors(const Formula& formula, const Tensor& x, const Tensor& y, const Tensor& g) {
  using namespace core::steps;
  const double a = formula.a;
  switch (static_cast<Binary>(formula.row)) {
#define TARN_BINARY(name, value, by_x, by_y) \
  case Binary::name:                         \
    return formula.column == Formula::x_grad ? (by_x) : (by_y);
#define TARN_BINARY_VALUE(...)
#include <tarn/core/binary_table.hpp>
    default: fail(core::name_of(static_cast<Binary>(formula.row)), ": its row has no gradient");
  }
}

}  // namespace

Tensor ops::binary_op(Binary op, const Tensor& x, const Tensor& y, double a, std::optional<Shape> sum) {
  return apply(BinaryOp{core::name_of(op), op, a, sum}, {x, y});
}

// As in unary_grad, the formula runs on tensors if it is to have a gradient of its own.
Tensor ops::binary_grad(const Formula& formula, const Tensor& x, const Tensor& y, const Tensor& g, const Shape& shape) {
  if (!grad_enabled()) return Tensor(core::map_sum(formula, {x.array(), y.array(), g.array()}, g.dtype(), shape));
  const Tensor terms = gradient_on_tensors(formula, x.to(g.dtype()), y.to(g.dtype()), g);
  return sum_to(terms.expand(core::broadcast("gradient", x.shape(), y.shape())), shape);
}

}  // namespace tarn
