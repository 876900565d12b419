// Initialisers. Each overwrites a tensor in place, whether or not it requires a gradient, and returns it.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn::nn::init {

/// Uniform in [low, high).
Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
/// Normal with that mean and deviation.
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);
/// All elements become `value`.
Tensor constant_(const Tensor& tensor, double value);
/// A convolution's weight (out, in, kernel...) passes each input channel to the output channel of its number, in each
/// group. Any further output channels are 0.
Tensor dirac_(const Tensor& weight, Index groups = 1);

/// Uniform, with Glorot and Bengio's variance gain^2 * 2 / (fan in + fan out), for a weight of shape (out, in,
/// kernel...).
Tensor xavier_uniform_(const Tensor& weight, double gain = 1);
/// The same variance, from a normal distribution.
Tensor xavier_normal_(const Tensor& weight, double gain = 1);

/// Whether to keep the variance in the forward or in the backward pass.
enum class Fan { in, out };

/// For `kaiming_uniform_` and `kaiming_normal_`.
struct KaimingOptions {
  double a = 0;  ///< The negative slope of the ReLU that follows. 1 is for none.
  Fan mode = Fan::in;
};

/// Uniform, with He's variance 2 / ((1 + a^2) * fan).
Tensor kaiming_uniform_(const Tensor& weight, const KaimingOptions& options = {});
/// The same variance, from a normal distribution.
Tensor kaiming_normal_(const Tensor& weight, const KaimingOptions& options = {});

}  // namespace tarn::nn::init
