// Ops that change a tensor's spatial size.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/sizes.hpp>

namespace tarn {

/// What new cells hold: one value, the mirror image without the edge, or the edge.
enum class PadMode { constant, reflect, replicate };

/// For `pad`. `value` is for the constant mode.
struct PadOptions {
  PadMode mode = PadMode::constant;
  double value = 0;
};

/// Adds cells around x. As in PyTorch, `amounts` has a pair (before, after) for the last axis, then one for the axis
/// before, and so on. A negative amount crops.
Tensor pad(const Tensor& x, const std::vector<Index>& amounts, const PadOptions& options = {});

/// Linear interpolation is along each spatial axis, so the three names for it mean the same.
enum class Interpolation { nearest, linear, bilinear = linear, trilinear = linear };

/// For `interpolate` and `nn::Upsample`.
struct InterpolateOptions {
  Size size{};  ///< Exactly one of this and `scale_factor`.
  Ratio scale_factor{};
  Interpolation mode = Interpolation::nearest;
  bool align_corners = false;  ///< Line up the centres of the corner pixels, not their edges.

  /// Throws, naming `op`, if they could fit no input.
  void validate(std::string_view op) const;
};

/// Resamples the spatial axes of (N, C, spatial...).
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace tarn
