#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// (..., m, k) times (..., k, n) gives (..., m, n), with the leading axes broadcast. As in NumPy, a vector counts as a
/// row on the left and a column on the right. Both sides have one floating dtype.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x times the transposed weight, plus the bias if there is one: (..., in), (out, in) and (out) give (..., out).
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace tarn
