// Elementwise ops. Operands broadcast as in NumPy, and dtypes promote as in PyTorch.
#pragma once

#include <tarn/autograd/unary.hpp>

namespace tarn {

/// Sum, difference and product. Either side may be a number. Integers wrap around.
Tensor operator+(const Operand& left, const Operand& right);
Tensor operator-(const Operand& left, const Operand& right);
Tensor operator*(const Operand& left, const Operand& right);
/// True division: integers give float32.
Tensor operator/(const Operand& left, const Operand& right);
/// Negation.
Tensor operator-(const Tensor& x);

/// Comparisons give bool tensors.
Tensor operator==(const Operand& left, const Operand& right);
Tensor operator!=(const Operand& left, const Operand& right);
Tensor operator<(const Operand& left, const Operand& right);
Tensor operator<=(const Operand& left, const Operand& right);
inline Tensor operator>(const Operand& left, const Operand& right) { return right < left; }
inline Tensor operator>=(const Operand& left, const Operand& right) { return right <= left; }

/// And, or, exclusive or, and not, of bool tensors.
Tensor operator&(const Tensor& left, const Tensor& right);
Tensor operator|(const Tensor& left, const Tensor& right);
Tensor operator^(const Tensor& left, const Tensor& right);
Tensor operator~(const Tensor& x);
/// `&` for any dtype, in which all but 0 is true.
inline Tensor logical_and(const Tensor& left, const Tensor& right) { return left.to(boolean) & right.to(boolean); }
/// The same for `|`.
inline Tensor logical_or(const Tensor& left, const Tensor& right) { return left.to(boolean) | right.to(boolean); }
/// The same for `^`.
inline Tensor logical_xor(const Tensor& left, const Tensor& right) { return left.to(boolean) ^ right.to(boolean); }
/// The same for `~`.
inline Tensor logical_not(const Tensor& x) { return ~x.to(boolean); }

/// True where x is NaN.
Tensor isnan(const Tensor& x);
/// True where x is neither NaN nor infinite.
Tensor isfinite(const Tensor& x);

/// base^exponent. Both the base and the exponent have gradients.
Tensor pow(const Operand& base, const Operand& exponent);

/// The greater operand, or NaN if either is. Equal operands share the gradient.
Tensor maximum(const Operand& left, const Operand& right);
/// The lesser operand, by the rules of `maximum`.
Tensor minimum(const Operand& left, const Operand& right);
/// x, but at least `low`. At a bound that is a number the gradient is 0, and a tensor shares it with x.
Tensor clamp_min(const Tensor& x, const Operand& low);
/// x, but at most `high`.
Tensor clamp_max(const Tensor& x, const Operand& high);
/// x kept within both bounds.
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);
/// `yes` where the bool `condition` holds, and `no` elsewhere.
Tensor where(const Tensor& condition, const Operand& yes, const Operand& no);
/// x, but `value` where the bool `mask` holds. It keeps x's dtype.
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);

/// Running sums along an axis. Integers and bools give int64.
Tensor cumsum(const Tensor& x, Index axis);

/// Whether the shapes broadcast, and |a - b| <= atol + rtol * |b| everywhere. NaN is close to nothing.
bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

}  // namespace tarn
