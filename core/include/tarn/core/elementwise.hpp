#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// The rows of unary_table.hpp.
enum class Unary {
#define TARN_UNARY(name, ...) name,
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
};

/// The rows of binary_table.hpp.
enum class Binary {
#define TARN_BINARY(name, ...) name,
#define TARN_BINARY_VALUE TARN_BINARY
#include <tarn/core/binary_table.hpp>
};

/// The other two are these with the operands swapped.
enum class Compare { equal, unequal, less, at_most };

/// Whether a row's time goes into arithmetic, and not into memory. Most such rows come last in their table.
constexpr bool is_long(Unary op) { return op >= Unary::exp; }
constexpr bool is_long(Binary op) { return op >= Binary::exp_of_difference || op == Binary::pow; }

/// What the gradient of a unary row is written in.
enum class Uses { nothing, x, y };
Uses gradient_uses(Unary op);

/// For messages and profiles.
std::string_view name_of(Unary op);
std::string_view name_of(Binary op);

/// One formula of either table, with the numbers that it may use.
struct Formula {
  /// Its operands are those of the value, or what the gradient is written in and then g.
  enum Column { value, x_grad, y_grad };

  Formula(Unary op, Column part = value, double first = 0, double second = 0)
      : is_binary(false), row(static_cast<int>(op)), column(part), a(first), b(second) {}
  Formula(Binary op, Column part = value, double first = 0)
      : is_binary(true), row(static_cast<int>(op)), column(part), a(first) {}

  bool is(Unary op) const { return !is_binary && row == static_cast<int>(op); }
  bool is(Binary op) const { return is_binary && row == static_cast<int>(op); }
  bool operator==(const Formula&) const = default;
  /// Another column of the same row.
  Formula with(Column part) const {
    Formula other = *this;
    other.column = part;
    return other;
  }

  bool is_binary;
  int row;
  Column column;
  double a, b = 0;
};

/// Up to three operands, which broadcast. Those that a formula lacks are undefined.
using Operands = std::array<Array, 3>;

/// The dtype in which `a` and `b` combine. As in PyTorch, a scalar does not widen an array of its own kind.
DType common_dtype(const Array& a, const Array& b);

/// The dtype of a row's value. These throw if the row does not take the operands.
DType result_dtype(Unary op, const Array& x);
DType result_dtype(Binary op, const Array& a, const Array& b);
/// The outline of what any function below gives for these operands, which may be outlines.
Array broadcast_outline(std::string_view op, const Operands& operands, DType dtype);

/// A formula of each element, in a floating dtype. Like all results here, it has the layout of the first operand that
/// has its whole shape.
Array map(const Formula& formula, Operands operands, DType dtype);

/// A row's value, for any dtype.
Array unary(Unary op, const Array& x, double a = 0, double b = 0);
Array binary(Binary op, const Array& x, const Array& y, double a = 0);

/// target = op(target, operand). Throws if the result would have another shape or kind of dtype.
void binary_in_place(Binary op, const Array& target, const Array& operand);

/// Broadcasts, promotes and compares. The result is bool.
Array compare(Compare op, const Array& a, const Array& b);

/// `yes` where the bool `condition` holds and `no` elsewhere, broadcast and promoted.
Array where(const Array& condition, const Array& yes, const Array& no);

/// Whether |a - b| <= atol + rtol * |b| everywhere. Arrays that do not broadcast are not close, and nor are NaNs.
bool allclose(const Array& a, const Array& b, double rtol, double atol);

}  // namespace tarn::core
