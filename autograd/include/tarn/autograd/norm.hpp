#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// For `batch_norm`. `momentum` is the batch's share in the running moments.
struct BatchNormOptions {
  bool training = false;  ///< Use the batch's own moments, and blend them into the running ones if there are any.
  double momentum = 0.1;
  double eps = 1e-5;
  bool relu = false;  ///< Apply ReLU in the same pass.
};

/// Normalises each channel of (N, C, ...). The other tensors have shape (C); the running ones are needed only when not
/// training, and the weight and bias never.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, const BatchNormOptions& options = {});

/// Normalises each sample of (N, C, ...) in `groups` groups of channels. The weight and bias, if any, have shape (C).
Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

}  // namespace tarn
