// The ops that the rows of unary_table.hpp give.
#include <tarn/core/formula_steps.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

using core::Unary;
using core::Uses;

struct UnaryOp {
  std::string_view name;
  Unary op;
  Uses uses;
  double first, second;

  Value value(const Inputs& in) const { return core::unary(op, in[0], first, second); }
  Inferred infer(const Outlines& in) const { return outline_like(in[0], in[0].shape(), core::result_dtype(op, in[0])); }
  bool operator==(const UnaryOp&) const = default;
  core::Formula formula() const { return {op, core::Formula::value, first, second}; }
  Reads reads(const Inputs&) const { return {{uses == Uses::x}, uses == Uses::y}; }
  Grads gradient(const Backprop& b) const {
    const Tensor used = uses == Uses::x ? b.input(0) : uses == Uses::y ? b.output() : b.grad;
    return {unary_grad(op, b.grad, used, first, second)};
  }
};

}  // namespace

Tensor unary_op(Unary op, const Tensor& x, double a, double b) {
  return apply(UnaryOp{core::name_of(op), op, core::gradient_uses(op), a, b}, {x});
}

// The kernel takes one pass. The same formula on tensors takes several, but has a gradient of its own.
Tensor unary_grad(Unary op, const Tensor& grad, const Tensor& used, double a, double b) {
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
