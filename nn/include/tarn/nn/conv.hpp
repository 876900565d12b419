#pragma once

#include <tarn/autograd/conv.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// For `Conv1d` to `Conv3d`. Each group of outputs sees one group of inputs.
struct ConvOptions {
  Size stride = 1;
  NameTheOptions by_name{};
  Padding padding = 0;
  Size dilation = 1;
  Index groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::zeros;
};

/// A convolution of any rank: (N, in_channels, spatial...) to (N, out_channels, spatial...), or both without N.
class Conv : public Layer {
 public:
  Conv(int rank, Index in_channels, Index out_channels, const Size& kernel, const ConvOptions& options);
  TARN_DECLARE_SPECIAL_MEMBERS(Conv);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;
  /// The checked kernel, stride, padding and groups.
  const Convolver& convolver() const { return convolver_; }

  Tensor weight, bias;

 private:
  Convolver convolver_;
};

/// A Conv with `Rank` spatial axes.
template <int Rank>
struct ConvNd : Conv {
  ConvNd(Index in_channels, Index out_channels, const Size& kernel, const ConvOptions& options = {})
      : Conv(Rank, in_channels, out_channels, kernel, options) {}
  /// With plain numbers in PyTorch's order, as in `Conv2d(3, 16, 3, 1, 1)`.
  ConvNd(Index in_channels, Index out_channels, const Size& kernel, std::integral auto stride, Index padding = 0)
      : Conv(Rank, in_channels, out_channels, kernel, {.stride = stride, .padding = padding}) {}
};
/// PyTorch's names for them.
using Conv1d = ConvNd<1>;
using Conv2d = ConvNd<2>;
using Conv3d = ConvNd<3>;

/// For `ConvTranspose1d` to `ConvTranspose3d`; see `conv_transpose2d`.
struct ConvTransposeOptions {
  Size stride = 1;
  NameTheOptions by_name{};
  Size padding = 0;
  Size output_padding = 0;
  Index groups = 1;
  bool bias = true;
  Size dilation = 1;
};

/// A transposed convolution of any rank. Its weight is (in_channels, out_channels / groups, kernel...).
class ConvTranspose : public Layer {
 public:
  ConvTranspose(int rank, Index in_channels, Index out_channels, const Size& kernel,
                const ConvTransposeOptions& options);
  TARN_DECLARE_SPECIAL_MEMBERS(ConvTranspose);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor weight, bias;

 private:
  TransposedConvolver transposed_;
};

/// A ConvTranspose with `Rank` spatial axes.
template <int Rank>
struct ConvTransposeNd : ConvTranspose {
  ConvTransposeNd(Index in_channels, Index out_channels, const Size& kernel, const ConvTransposeOptions& options = {})
      : ConvTranspose(Rank, in_channels, out_channels, kernel, options) {}
  /// With plain numbers in PyTorch's order.
  ConvTransposeNd(Index in_channels, Index out_channels, const Size& kernel, std::integral auto stride,
                  Index padding = 0, Index output_padding = 0)
      : ConvTranspose(Rank, in_channels, out_channels, kernel,
                      {.stride = stride, .padding = padding, .output_padding = output_padding}) {}
};
/// PyTorch's names for them.
using ConvTranspose1d = ConvTransposeNd<1>;
using ConvTranspose2d = ConvTransposeNd<2>;
using ConvTranspose3d = ConvTransposeNd<3>;

}  // namespace tarn::nn
