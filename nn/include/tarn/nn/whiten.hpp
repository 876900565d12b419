#pragma once

#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// A first layer for photos, which is measured and not learnt. Neighbouring pixels are nearly equal, so a network
/// learns slowly from their differences. This convolution gives each patch's principal components, all equally strong,
/// and then their negatives, so that a ReLU after it loses nothing.
///
/// It takes normalised pictures (N, C, H, W), and gives `out_channels()` maps of the size over the stride, rounded up.
class Whiten2d : public Layer {
 public:
  explicit Whiten2d(Index in_channels, Index kernel_size = 2, Index stride = 1);
  TARN_DECLARE_SPECIAL_MEMBERS(Whiten2d);
  /// In training mode, it calls `measure` if that has not been done.
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  /// Sets the filters from these pictures. Until then, they give the patches' pixels.
  void measure(const Tensor& pictures) const;
  /// Twice the values of a patch.
  Index out_channels() const { return weight.size(0); }

  Tensor weight, is_measured;  ///< Buffers.

 private:
  Index stride_;
};

}  // namespace tarn::nn
