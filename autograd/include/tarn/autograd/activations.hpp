#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// max(x, 0).
Tensor relu(const Tensor& x);

/// exp(x) over its sum along an axis, without overflow.
Tensor softmax(const Tensor& x, Index axis);
Tensor log_softmax(const Tensor& x, Index axis);

/// When training, zeroes each element with probability p and scales the others by 1 / (1 - p).
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace tarn
