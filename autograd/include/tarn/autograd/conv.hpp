#pragma once

#include <tarn/autograd/resize.hpp>
#include <tarn/core/windows.hpp>

namespace tarn {

/// For `conv1d` to `conv3d`. Each group of outputs sees one group of inputs.
struct ConvOptions {
  Size stride = 1;
  NameTheOptions by_name{};
  Padding padding = 0;
  Size dilation = 1;
  Index groups = 1;
  PadMode padding_mode = PadMode::zeros;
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

  /// The checked kernel, stride, padding and dilation.
  const core::WindowRule& rule() const { return rule_; }
  /// As in the options.
  Index groups() const { return groups_; }
  /// As in the options.
  PadMode padding_mode() const { return padding_mode_; }

 private:
  core::Geometry geometry(const Tensor& x, const Tensor& weight, const Tensor& bias) const;

  core::WindowRule rule_;
  Index groups_;
  PadMode padding_mode_;
};

/// For `conv_transpose1d` to `conv_transpose3d`. All but `output_padding` are those of the convolution that is undone.
struct ConvTransposeOptions {
  Size stride = 1;
  NameTheOptions by_name{};
  Size padding = 0;
  Size output_padding = 0;  ///< Cells added at the end of each axis: fewer than the stride or the dilation.
  Index groups = 1;
  Size dilation = 1;
};

/// The gradient of a convolution's input, as an op: each pixel of x adds its weighted kernel to the output. Weights are
/// (C, out channels / groups, kernel...), and an axis becomes
/// (length - 1) * stride - 2 * padding + dilation * (kernel - 1) + 1 + output_padding long.
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeOptions& options = {});

/// A transposed convolution whose arguments have been checked.
class TransposedConvolver {
 public:
  TransposedConvolver(std::string op, int rank, const Size& kernel, const ConvTransposeOptions& options);

  /// As the functions above.
  Tensor operator()(const Tensor& x, const Tensor& weight, const Tensor& bias) const;
  /// The convolution that it undoes.
  const Convolver& convolver() const { return convolver_; }
  /// One for each spatial axis.
  const Shape& output_padding() const { return output_padding_; }

 private:
  Convolver convolver_;
  Shape output_padding_;
};

}  // namespace tarn
