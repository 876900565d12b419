#pragma once

#include <tarn/autograd/unary.hpp>

namespace tarn {

/// x, times `negative_slope` where it is not positive.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);

/// Whether `gelu` is exact, or uses the formula with tanh.
enum class Approximate { none, tanh };
/// x times the normal distribution's CDF at x.
Tensor gelu(const Tensor& x, Approximate approximate = Approximate::none);

/// exp(x) over its sum along an axis, without overflow.
Tensor softmax(const Tensor& x, Index axis);
/// The logarithm of `softmax`, without underflow.
Tensor log_softmax(const Tensor& x, Index axis);

/// When training, zeroes each element with probability p and scales the others by 1 / (1 - p).
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);
/// The same for whole planes of (N, C, H, W).
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace tarn
