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
