#pragma once

#include <tarn/core/matmul.hpp>

namespace tarn::core {

/// Each channel's mean and biased variance.
struct Moments {
  Array mean, variance;
};

/// The moments of a floating (N, C, ...) array that is not empty.
Moments channel_moments(const Array& x);

/// running += share * (value * factor - running), for a running statistic.
void blend_into(const Array& running, const Array& value, double share, double factor);

/// Batch norm with known moments: y = (x - mean) / sqrt(variance + eps) * weight + bias, then ReLU if asked.
class Normalizer {
 public:
  /// All arrays have shape (C) and one floating dtype. `weight` and `bias` may be undefined.
  Normalizer(const Moments& moments, const Array& weight, const Array& bias, double eps, bool relu);

  /// Whether it is for such an input.
  bool fits(Index channels, DType dtype) const {
    return constants_.shape()[1] == channels && constants_.dtype() == dtype;
  }

  /// By channel: the mean, and 1 / sqrt(variance + eps).
  Array mean() const { return constants_.slice(0, 0, 1); }
  Array inverse_deviation() const { return constants_.slice(0, 3, 4); }

  /// y, in the layout of x.
  Array apply(const Array& x) const;

  /// The same as the last step of a convolution that has the given bias, or none.
  Epilogue as_epilogue(const Array& bias) const;

  struct Gradients {
    Array x, weight, bias;
  };
  /// `from_batch` says that the moments are those of x, so that the gradient flows through them too.
  Gradients backward(const Array& x, const Array& grad, bool from_batch, bool wants_x) const;

 private:
  Array constants_;  // Rows of mean, scale, shift and 1 / deviation.
  bool relu_;
};

}  // namespace tarn::core
