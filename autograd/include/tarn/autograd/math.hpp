// Elementwise ops. Operands broadcast as in NumPy, and dtypes promote as in PyTorch.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

Tensor operator+(const Operand& left, const Operand& right);
Tensor operator-(const Operand& left, const Operand& right);
Tensor operator*(const Operand& left, const Operand& right);
/// True division: integers give float32.
Tensor operator/(const Operand& left, const Operand& right);
Tensor operator-(const Tensor& x);

/// Comparisons give bool tensors.
Tensor operator==(const Operand& left, const Operand& right);
Tensor operator!=(const Operand& left, const Operand& right);
Tensor operator<(const Operand& left, const Operand& right);
Tensor operator<=(const Operand& left, const Operand& right);
inline Tensor operator>(const Operand& left, const Operand& right) { return right < left; }
inline Tensor operator>=(const Operand& left, const Operand& right) { return right <= left; }

Tensor abs(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);

/// Whether the shapes are equal and |a - b| <= atol + rtol * |b| everywhere. NaN is close to nothing.
bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

}  // namespace tarn
