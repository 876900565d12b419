#pragma once

#include <tarn/autograd/unary.hpp>

namespace tarn {

/// x, times `negative_slope` where it is not positive.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// The same with a learned slope: one for all, or one for each channel of (N, C, ...).
Tensor prelu(const Tensor& x, const Tensor& weight);
/// x where it is positive, and alpha * (exp(x) - 1) elsewhere.
Tensor elu(const Tensor& x, double alpha = 1);
/// x kept within the bounds. Unlike `clamp`, it has no gradient at them.
Tensor hardtanh(const Tensor& x, double min_val = -1, double max_val = 1);
/// x kept within 0 and 6.
inline Tensor relu6(const Tensor& x) { return hardtanh(x, 0, 6); }
/// log(1 + exp(beta * x)) / beta, and x itself where beta * x is above the threshold.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);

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
/// The same for whole channels of (N, C, spatial...). Ranks 1 and 3 also take that without N.
Tensor dropout1d(const Tensor& x, double p = 0.5, bool training = true);
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);
Tensor dropout3d(const Tensor& x, double p = 0.5, bool training = true);

/// Whether `stochastic_depth` draws for each sample, or once for the batch.
enum class DepthMode { row, batch };
/// Dropout of a whole residual branch, as in torchvision.
Tensor stochastic_depth(const Tensor& x, double p, DepthMode mode, bool training = true);

}  // namespace tarn
