// The functions of autograd/activations.hpp as layers.
#pragma once

#include <tarn/autograd/activations.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// max(x, 0).
struct ReLU : Layer {
  Tensor forward(const Tensor& x) const override { return relu(x); }
};

/// x, times the slope where it is not positive.
struct LeakyReLU : Layer {
  explicit LeakyReLU(double slope = 0.01) : negative_slope(slope) {}
  Tensor forward(const Tensor& x) const override { return leaky_relu(x, negative_slope); }
  double negative_slope;
};

/// x, times a learned slope where it is not positive: one slope, or one for each channel.
struct PReLU : Layer {
  explicit PReLU(Index num_parameters = 1, double init = 0.25);
  Tensor forward(const Tensor& x) const override { return prelu(x, weight); }
  Tensor weight;
};

/// x where it is positive, and alpha * (exp(x) - 1) elsewhere.
struct ELU : Layer {
  explicit ELU(double scale = 1) : alpha(scale) {}
  Tensor forward(const Tensor& x) const override { return elu(x, alpha); }
  double alpha;
};

/// x kept within 0 and 6.
struct ReLU6 : Layer {
  Tensor forward(const Tensor& x) const override { return relu6(x); }
};

/// x kept within two bounds.
struct Hardtanh : Layer {
  explicit Hardtanh(double low = -1, double high = 1);
  Tensor forward(const Tensor& x) const override { return hardtanh(x, min_val, max_val); }
  double min_val, max_val;
};

/// relu6(x + 3) / 6.
struct Hardsigmoid : Layer {
  Tensor forward(const Tensor& x) const override { return hardsigmoid(x); }
};

/// x * hardsigmoid(x).
struct Hardswish : Layer {
  Tensor forward(const Tensor& x) const override { return hardswish(x); }
};

/// log(1 + exp(beta * x)) / beta, and x itself where beta * x is above the threshold.
struct Softplus : Layer {
  explicit Softplus(double sharpness = 1, double linear_above = 20) : beta(sharpness), threshold(linear_above) {}
  Tensor forward(const Tensor& x) const override { return softplus(x, beta, threshold); }
  double beta, threshold;
};

/// x * tanh(softplus(x)).
struct Mish : Layer {
  Tensor forward(const Tensor& x) const override { return mish(x); }
};

/// x times the normal distribution's CDF at x.
struct GELU : Layer {
  explicit GELU(Approximate formula = Approximate::none) : approximate(formula) {}
  Tensor forward(const Tensor& x) const override { return gelu(x, approximate); }
  Approximate approximate;
};

/// x * sigmoid(x).
struct SiLU : Layer {
  Tensor forward(const Tensor& x) const override { return silu(x); }
};

/// The hyperbolic tangent.
struct Tanh : Layer {
  Tensor forward(const Tensor& x) const override { return tanh(x); }
};

/// 1 / (1 + exp(-x)).
struct Sigmoid : Layer {
  Tensor forward(const Tensor& x) const override { return sigmoid(x); }
};

/// exp(x) over its sum along an axis.
struct Softmax : Layer {
  explicit Softmax(Index axis) : dim(axis) {}
  Tensor forward(const Tensor& x) const override { return softmax(x, dim); }
  Index dim;
};

/// The logarithm of Softmax.
struct LogSoftmax : Layer {
  explicit LogSoftmax(Index axis) : dim(axis) {}
  Tensor forward(const Tensor& x) const override { return log_softmax(x, dim); }
  Index dim;
};

}  // namespace tarn::nn
