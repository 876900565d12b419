#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/norm.hpp>
#include <tarn/core/windows.hpp>

namespace tarn {

/// For `conv1d` to `conv3d`. Padding is with zeros, and each group of outputs sees one group of inputs.
struct ConvOptions {
  Size stride = 1;
  Padding padding = 0;
  Size dilation = 1;
  Index groups = 1;
};

/// Convolves (N, C, spatial...) or (C, spatial...) with weights (out channels, C / groups, kernel...), and adds a bias
/// (out channels) if there is one. The result is channels-last in memory.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

/// A convolution whose arguments have been checked. The functions above and the layers are made from it.
class Convolver {
 public:
  Convolver(std::string op, int rank, const Size& kernel, const ConvOptions& options);

  /// With `relu`, the same as relu(conv(x)) in one pass.
  Tensor operator()(const Tensor& x, const Tensor& weight, const Tensor& bias, bool relu = false) const;
  /// The same as norm(conv(x)) in one pass. It is not recorded.
  Tensor normalized(const Tensor& x, const Tensor& weight, const Tensor& bias, const core::Normalizer& norm) const;

  /// The checked kernel, stride, padding and dilation.
  const core::WindowRule& rule() const { return rule_; }
  /// As in the options.
  Index groups() const { return groups_; }

 private:
  core::Geometry geometry(const Tensor& x, const Tensor& weight, const Tensor& bias) const;

  core::WindowRule rule_;
  Index groups_;
};

}  // namespace tarn
