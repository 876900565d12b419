#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// The rows of unary_table.hpp.
enum class Unary {
#define TARN_UNARY(name, ...) name,
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
};

enum class Binary { add, sub, mul, div, maximum, minimum, pow };

/// The other two are these with the operands swapped.
enum class Compare { equal, unequal, less, at_most };

/// For messages and profiles.
std::string_view name_of(Unary op);
std::string_view name_of(Binary op);

/// The dtype in which `a` and `b` combine. As in PyTorch, a scalar does not widen an array of its own kind.
DType common_dtype(const Array& a, const Array& b);

/// Applies `op` to each element. The result keeps the layout.
Array unary(Unary op, const Array& x, double a = 0);

/// The gradient of `op`'s input, in the layout of `used`, which is the array that the op's row writes it in.
Array unary_grad(Unary op, const Array& grad, const Array& used, double a = 0);

/// Broadcasts, promotes and applies `op`. The result has the layout of the first operand that has its shape.
Array binary(Binary op, const Array& a, const Array& b);

/// target = op(target, operand). Throws if the result would have another shape or kind of dtype.
void binary_in_place(Binary op, const Array& target, const Array& operand);

/// Broadcasts, promotes and compares. The result is bool.
Array compare(Compare op, const Array& a, const Array& b);

/// `yes` where the bool `condition` holds and `no` elsewhere, broadcast and promoted.
Array where(const Array& condition, const Array& yes, const Array& no);

/// Whether |a - b| <= atol + rtol * |b| everywhere. Arrays of different shapes are not close, and nor are NaNs.
bool allclose(const Array& a, const Array& b, double rtol, double atol);

}  // namespace tarn::core
