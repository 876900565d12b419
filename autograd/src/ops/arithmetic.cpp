// Elementwise ops of two tensors, which broadcast.
#include <tarn/autograd/ops/elementwise.hpp>

#include <cmath>

namespace tarn {

using namespace ops;

namespace {

using core::Binary;

// Calls `op` on operands that may be plain numbers.
template <class Function>
Tensor with_operands(const Operand& left, const Operand& right, Function op) {
  const Tensor y = op(left.promoted_for(right), right.promoted_for(left));
  // To the arrays, a number looks like any 0-d tensor, and so it widens another such.
  const bool keeps_bytes =
      (left.is_number() && right.exact().dtype() == uint8) || (right.is_number() && left.exact().dtype() == uint8);
  return keeps_bytes && y.dtype() == int64 ? y.to(uint8) : y;
}

template <class Definition, class... More>
Tensor on_operands(Definition op, const Operand& left, const Operand& right, const More&... more) {
  return with_operands(left, right, [&](const Tensor& x, const Tensor& y) { return apply(op, {x, y, more...}); });
}

Tensor row_of(Binary op, const Operand& left, const Operand& right, double a = 0) {
  return with_operands(left, right, [&](const Tensor& x, const Tensor& y) { return binary_op(op, x, y, a); });
}

// A number beside a floating tensor can be part of a unary formula, which reads less.
bool is_constant_for(const Operand& operand, const Operand& x) {
  return operand.is_number() && !x.is_number() && is_floating(x.exact().dtype()) &&
         !std::isnan(operand.exact().item<double>());
}

const Tensor& only_bools(const char* op, const Tensor& x) {
  check(x.dtype() == boolean, "operator", op, ": needs bool tensors, got ", x.dtype(),
        "; put each comparison in parentheses, or use logical_and and its kin");
  return x;
}

}  // namespace

Tensor operator+(const Operand& left, const Operand& right) { return on_operands(Add(), left, right); }
Tensor operator-(const Operand& left, const Operand& right) { return on_operands(Subtract(), left, right); }
Tensor operator*(const Operand& left, const Operand& right) { return row_of(Binary::mul, left, right); }
Tensor operator/(const Operand& left, const Operand& right) { return row_of(Binary::div, left, right); }

Tensor pow(const Operand& base, const Operand& exponent) {
  if (!is_constant_for(exponent, base)) return row_of(Binary::pow, base, exponent);
  return unary_op(core::Unary::pow, base.exact(), exponent.exact().item<double>());
}

Tensor operator==(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::equal}, left, right);
}
Tensor operator!=(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::unequal}, left, right);
}
Tensor operator<(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::less}, left, right);
}
Tensor operator<=(const Operand& left, const Operand& right) {
  return on_operands(Comparison{core::Compare::at_most}, left, right);
}

Tensor operator&(const Tensor& left, const Tensor& right) {
  return minimum(only_bools("&", left), only_bools("&", right));
}
Tensor operator|(const Tensor& left, const Tensor& right) {
  return maximum(only_bools("|", left), only_bools("|", right));
}
Tensor operator^(const Tensor& left, const Tensor& right) { return only_bools("^", left) != only_bools("^", right); }
Tensor operator~(const Tensor& x) { return only_bools("~", x) == false; }  // NOLINT(readability-simplify-boolean-expr)

Tensor isnan(const Tensor& x) { return x != x; }  // NOLINT(misc-redundant-expression)
Tensor isfinite(const Tensor& x) { return abs(x.detach()) < HUGE_VAL; }

Tensor maximum(const Operand& left, const Operand& right) { return row_of(Binary::maximum, left, right, 0.5); }
Tensor minimum(const Operand& left, const Operand& right) { return row_of(Binary::minimum, left, right, 0.5); }

Tensor clamp_min(const Tensor& x, const Operand& low) {
  return is_constant_for(low, x) ? clamp(x, low, HUGE_VAL) : maximum(x, low);
}
Tensor clamp_max(const Tensor& x, const Operand& high) {
  return is_constant_for(high, x) ? clamp(x, -HUGE_VAL, high) : minimum(x, high);
}
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) {
  if (!is_constant_for(low, x) || !is_constant_for(high, x)) return clamp_max(clamp_min(x, low), high);
  return unary_op(core::Unary::clamp, x, low.exact().item<double>(), high.exact().item<double>());
}

Tensor where(const Tensor& condition, const Operand& yes, const Operand& no) {
  check(condition.dtype() == boolean, "where: the condition must be bool, got ", condition.dtype());
  return on_operands(Where(), yes, no, condition);
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  check(mask.dtype() == boolean, "masked_fill: the mask must be bool, got ", mask.dtype());
  core::broadcast("masked_fill", x.shape(), mask.shape());
  const Tensor& given = value.exact();
  check(given.dim() == 0, "masked_fill: the value must be one number, got shape ", given.shape(), "; use where");
  const Tensor filler = given.to(x.dtype());
  const bool is_whole = x.dtype() == int64 || x.dtype() == uint8;
  check(!is_whole || std::abs(filler.item<double>() - given.item<double>()) < 1, "masked_fill: ", x.dtype(),
        " cannot hold the value ", given.item<double>());
  return where(mask, filler, x);
}

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  return core::allclose(a.array(), b.array(), rtol, atol);
}

}  // namespace tarn
