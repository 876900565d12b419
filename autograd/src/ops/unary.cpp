// The ops that the rows of unary_table.hpp give.
#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/core/formula_steps.hpp>

namespace tarn {

using namespace ops;

using core::Unary;

Tensor ops::unary_op(Unary op, const Tensor& x, double a, double b) {
  return apply(UnaryOp{core::name_of(op), op, core::gradient_uses(op), a, b}, {x});
}

// The kernel takes one pass. The same formula on tensors takes several, but has a gradient of its own.
Tensor ops::unary_grad(Unary op, const Tensor& grad, const Tensor& used, double a, double b) {
  if (!grad_enabled())
    return Tensor(core::map({op, core::Formula::x_grad, a, b}, {used.array(), grad.array()}, grad.dtype()));
  using namespace core::steps;
  const Tensor &g = grad, &x = used, &y = used;
  switch (op) {
#define TARN_UNARY(name, value, used, gradient) \
  case Unary::name:                             \
    return gradient;
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  }
  return {};
}

#define TARN_UNARY(name, ...) \
  Tensor name(const Tensor& x) { return unary_op(Unary::name, x); }
#define TARN_UNARY_INNER(...)
#include <tarn/core/unary_table.hpp>

Tensor operator-(const Tensor& x) { return unary_op(Unary::neg, x); }

}  // namespace tarn
