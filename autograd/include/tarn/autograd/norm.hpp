#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/sizes.hpp>

namespace tarn {

/// For `batch_norm`. `momentum` is the batch's share in the running moments.
struct BatchNormOptions {
  bool training = false;  ///< Use the batch's own moments, and blend them into the running ones if there are any.
  double momentum = 0.1;
  double eps = 1e-5;
  bool relu = false;  ///< Apply ReLU in the same pass.

  bool operator==(const BatchNormOptions&) const = default;
};

/// Normalises each channel of (N, C, ...). The other tensors have shape (C); the running ones are needed only when not
/// training, and the weight and bias never.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, const BatchNormOptions& options = {});

/// Normalises each sample of (N, C, ...) in `groups` groups of channels. The weight and bias, if any, have shape (C).
Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// For `instance_norm`.
struct InstanceNormOptions {
  bool use_input_stats = true;  ///< Use each plane's own moments, and blend their means into the running ones, if any.
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Normalises each channel of each sample of (N, C, spatial...). The other tensors are as for `batch_norm`.
Tensor instance_norm(const Tensor& x, const Tensor& running_mean = {}, const Tensor& running_var = {},
                     const Tensor& weight = {}, const Tensor& bias = {}, const InstanceNormOptions& options = {});

/// Normalises over the last axes, which have `normalized_shape`, as the weight and bias do if there are any.
Tensor layer_norm(const Tensor& x, const Size& normalized_shape, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

}  // namespace tarn
