// The ops that the rows of binary_table.hpp give.
#include <tarn/core/formula_steps.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>

#include "shared.hpp"

namespace tarn {
namespace {

using core::Binary;
using core::Formula;

struct BinaryOp {
  std::string_view name;
  Binary op;
  double a;
  std::optional<Shape> sum;

  Value value(const Inputs& in) const {
    if (!sum) return core::binary(op, in[0], in[1], a);
    return core::map_sum({op, Formula::value, a}, {in[0], in[1]}, core::common_dtype(in[0], in[1]), *sum);
  }
  Inferred infer(const Outlines& in) const {
    const Array terms = binary_outline(op, in);
    Shape kept = sum.value_or(terms.shape());
    while (kept.size() < terms.rank()) kept = kept.with(0, 1);
    Inferred result = sum ? outline_like(terms, kept, terms.dtype()).reshape(*sum) : terms;
    result.checks_values = op == Binary::pow && !is_floating(terms.dtype());
    return result;
  }
  bool operator==(const BinaryOp&) const = default;
  std::optional<Formula> formula() const { return sum ? std::nullopt : std::optional(Formula(op, Formula::value, a)); }
  // A factor, or a dividend, is needed only for the other operand's gradient.
  Reads reads(const Inputs& in) const {
    return {{(op != Binary::mul && op != Binary::div) || in.needs_grad(1), op != Binary::mul || in.needs_grad(0)}};
  }
  Grads gradient(const Backprop& b) const {
    const auto operand = [&](std::size_t i) {
      const Tensor saved = b.input(i);
      return saved.defined() ? saved : Tensor(Array::full({}, 0, b.grad.dtype()).expand(b.shape(i)));
    };
    const auto column = [&](std::size_t i, Formula::Column part) {
      return b.wants(i) ? binary_grad({op, part, a}, operand(0), operand(1), b.grad, b.shape(i)) : Tensor();
    };
    return {column(0, Formula::x_grad), column(1, Formula::y_grad)};
  }
  Meaning meaning() const { return {Meaning::summed_formula, {static_cast<Index>(op)}, {a}}; }
};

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

Tensor binary_op(Binary op, const Tensor& x, const Tensor& y, double a, std::optional<Shape> sum) {
  return apply(BinaryOp{core::name_of(op), op, a, sum}, {x, y});
}

// As in unary_grad, the formula runs on tensors if it is to have a gradient of its own.
Tensor binary_grad(const Formula& formula, const Tensor& x, const Tensor& y, const Tensor& g, const Shape& shape) {
  if (!grad_enabled()) return Tensor(core::map_sum(formula, {x.array(), y.array(), g.array()}, g.dtype(), shape));
  const Tensor terms = gradient_on_tensors(formula, x.to(g.dtype()), y.to(g.dtype()), g);
  return sum_to(terms.expand(core::broadcast("gradient", x.shape(), y.shape())), shape);
}

}  // namespace tarn
