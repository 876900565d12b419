// The dtypes and shapes of elementwise ops, and what they do to masks and integers. The formulas for floats are in
// unary_table.hpp and binary_table.hpp.
#include <cmath>
#include <functional>

#include "array/plain_map.hpp"
#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

int kind_of(DType dtype) { return dtype == boolean ? 0 : is_floating(dtype) ? 2 : 1; }

Index integer_power(Index base, Index exponent) {
  check(exponent >= 0, "pow: integers need an exponent that is not negative, got ", exponent);
  std::uint64_t power = 1;
  for (auto square = static_cast<std::uint64_t>(base); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) power *= square;
  }
  return static_cast<Index>(power);
}

// Integers wrap around, which unsigned arithmetic makes defined. A bool is a byte of 0 or 1.
template <class T>
Array integer_binary(Binary op, const Array& x, const Array& y) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto each = [&](auto function) { return plain_map<T, T, T>(name_of(op), {x, y}, x.dtype(), function); };
  switch (op == Binary::add && x.dtype() == boolean ? Binary::maximum : op) {
    case Binary::add: return each([](T u, T v) { return static_cast<Unsigned>(u) + static_cast<Unsigned>(v); });
    case Binary::sub: return each([](T u, T v) { return static_cast<Unsigned>(u) - static_cast<Unsigned>(v); });
    case Binary::mul: return each([](T u, T v) { return static_cast<Unsigned>(u) * static_cast<Unsigned>(v); });
    case Binary::maximum: return each([](T u, T v) { return std::max(u, v); });
    case Binary::minimum: return each([](T u, T v) { return std::min(u, v); });
    default: return each([](T u, T v) { return integer_power(u, v); });
  }
}

Array integer_unary(Unary op, const Array& x) {
  const auto with = [&](Binary step, const Array& values, double number) {
    return binary(step, values, Array::full({}, number, int64));
  };
  switch (op) {
    case Unary::neg: return with(Binary::mul, x, -1).to(x.dtype());
    case Unary::abs: return x.dtype() == int64 ? binary(Binary::maximum, x, with(Binary::mul, x, -1)) : x.clone();
    case Unary::sign: return with(Binary::minimum, with(Binary::maximum, x.to(int64), -1), 1).to(x.dtype());
    case Unary::relu: return with(Binary::maximum, x, 0).to(x.dtype());
    default: return x.clone();
  }
}

// `result` may be the first operand.
void map_into(const Array& result, const Broadcast& common, const Formula& formula, Operands& operands) {
  for (Array& operand : operands) {
    if (operand.defined() && operand.dtype() != result.dtype()) operand = operand.to(result.dtype());
  }
  has_simd() ? fast::map(formula, operands, common, result) : reference::map(formula, operands, result);
}

}  // namespace

DType result_dtype(Unary op, const Array& x) {
  check(op != Unary::neg || x.dtype() != boolean, "neg: cannot negate a bool tensor; convert with .to(tarn::int64)");
  return op < Unary::sqrt ? x.dtype() : std::max(x.dtype(), float32);
}

DType result_dtype(Binary op, const Array& a, const Array& b) {
  const DType dtype = common_dtype(a, b);
  check(op != Binary::sub || dtype != boolean, "sub: cannot subtract bool tensors; convert with .to(tarn::int64)");
  return op >= Binary::div && !is_floating(dtype) ? float32 : dtype;
}

Array broadcast_outline(std::string_view op, const Operands& operands, DType dtype) {
  const Broadcast common(op, operands);
  return Array::outline(common.shape, dtype, common.order);
}

std::string_view name_of(Unary op) {
  constexpr std::array names{
#define TARN_UNARY(name, ...) #name,
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  };
  return names.at(static_cast<std::size_t>(op));
}

std::string_view name_of(Binary op) {
  constexpr std::array names{
#define TARN_BINARY(name, ...) #name,
#define TARN_BINARY_VALUE TARN_BINARY
#include <tarn/core/binary_table.hpp>
  };
  return names.at(static_cast<std::size_t>(op));
}

Uses gradient_uses(Unary op) {
  constexpr std::array uses{
#define TARN_UNARY(name, value, used, gradient) Uses::used,
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  };
  return uses.at(static_cast<std::size_t>(op));
}

DType common_dtype(const Array& a, const Array& b) {
  if (a.rank() == 0 && b.rank() > 0 && kind_of(a.dtype()) <= kind_of(b.dtype())) return b.dtype();
  if (b.rank() == 0 && a.rank() > 0 && kind_of(b.dtype()) <= kind_of(a.dtype())) return a.dtype();
  return std::max(a.dtype(), b.dtype());
}

Array map(const Formula& formula, Operands operands, DType dtype) {
  const Broadcast common(formula.is_binary ? name_of(static_cast<Binary>(formula.row)) : "gradient", operands);
  Array result = common.allocate(dtype);
  map_into(result, common, formula, operands);
  return result;
}

Array unary(Unary op, const Array& x, double a, double b) {
  const DType dtype = result_dtype(op, x);
  return is_floating(dtype) ? map({op, Formula::value, a, b}, {x}, dtype) : integer_unary(op, x);
}

Array binary(Binary op, const Array& x, const Array& y, double a) {
  const DType dtype = result_dtype(op, x, y);
  if (is_floating(dtype)) return map({op, Formula::value, a}, {x, y}, dtype);
  if (x.dtype() == y.dtype() && dtype != int64) return integer_binary<std::uint8_t>(op, x, y);
  return integer_binary<Index>(op, x.to(int64), y.to(int64)).to(dtype);
}

void binary_in_place(Binary op, const Array& target, const Array& operand) {
  check(broadcast(name_of(op), target.shape(), operand.shape()) == target.shape(), name_of(op), "_: shape ",
        operand.shape(), " does not fit into ", target.shape());
  const DType dtype = result_dtype(op, target, operand);
  check(kind_of(dtype) == kind_of(target.dtype()), name_of(op), "_: a result of ", dtype, " cannot be stored in ",
        target.dtype());
  const Shape& strides = target.strides();
  const bool has_rows =
      target.is_dense() || (Walk({&target}).steps()[0] == 1 && std::count(strides.begin(), strides.end(), 0) == 0);
  if (has_rows && is_floating(dtype) && target.storage() != operand.storage()) {
    Operands operands{target, operand};
    map_into(target, Broadcast(target), op, operands);
  } else {
    target.copy_from(binary(op, target, operand));
  }
}

Array compare(Compare op, const Array& a, const Array& b) {
  const DType dtype = is_floating(common_dtype(a, b)) || a.dtype() == b.dtype() ? common_dtype(a, b) : int64;
  return dispatch(dtype, [&]<class T>() {
    const auto each = [&](auto holds) {
      return plain_map<std::uint8_t, Bytes<T>, Bytes<T>>("compare", {a.to(dtype), b.to(dtype)}, boolean, holds);
    };
    switch (op) {
      case Compare::equal: return each(std::equal_to());
      case Compare::unequal: return each(std::not_equal_to());
      case Compare::less: return each(std::less());
      default: return each(std::less_equal());
    }
  });
}

Array where(const Array& condition, const Array& yes, const Array& no) {
  const DType dtype = common_dtype(yes, no);
  return dispatch(dtype, [&]<class T>() {
    using V = Bytes<T>;
    return plain_map<V, V, V, std::uint8_t>("where", {yes.to(dtype), no.to(dtype), condition}, dtype,
                                            [](V u, V v, std::uint8_t holds) { return holds != 0 ? u : v; });
  });
}

bool allclose(const Array& a, const Array& b, double rtol, double atol) {
  for (int i = -std::min(a.rank(), b.rank()); i < 0; ++i) {
    if (a.shape()[i] != b.shape()[i] && a.shape()[i] != 1 && b.shape()[i] != 1) return false;
  }
  const Shape shape = broadcast("allclose", a.shape(), b.shape());
  const Array left = a.to(float64).expand(shape).contiguous();
  const Array right = b.to(float64).expand(shape).contiguous();
  const auto close = [&](double u, double v) {
    return u == v || (std::isfinite(v) && std::abs(u - v) <= atol + rtol * std::abs(v));
  };
  return std::equal(left.data<double>(), left.data<double>() + left.numel(), right.data<double>(), close);
}

}  // namespace tarn::core
