// Initialisers. Each overwrites a tensor in place, whether or not it requires a gradient, and returns it.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn::nn::init {

Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);
Tensor constant_(const Tensor& tensor, double value);

/// Glorot and Bengio's: variance gain^2 * 2 / (fan in + fan out), for a weight of shape (out, in, kernel...).
Tensor xavier_uniform_(const Tensor& weight, double gain = 1);
Tensor xavier_normal_(const Tensor& weight, double gain = 1);

enum class Fan { in, out };

struct KaimingOptions {
  double a = 0;  ///< The negative slope of the ReLU that follows. 1 is for none.
  Fan mode = Fan::in;
};

/// He's: variance 2 / ((1 + a^2) * fan).
Tensor kaiming_uniform_(const Tensor& weight, const KaimingOptions& options = {});
Tensor kaiming_normal_(const Tensor& weight, const KaimingOptions& options = {});

}  // namespace tarn::nn::init
