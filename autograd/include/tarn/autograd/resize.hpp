// Ops that change a tensor's spatial size.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/sizes.hpp>

namespace tarn {

/// What lies outside: one value, the mirror image without the edge, the edge, or the other end. The last three names
/// are those that PyTorch's convolutions and `grid_sample` have for the first three.
enum class PadMode {
  constant,
  reflect,
  replicate,
  circular,
  zeros = constant,
  reflection = reflect,
  border = replicate
};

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
  NameTheOptions by_name{};
  Ratio scale_factor{};
  Interpolation mode = Interpolation::nearest;
  bool align_corners = false;  ///< Line up the centres of the corner pixels, not their edges.

  /// Throws, naming `op`, if they could fit no input.
  void validate(std::string_view op) const;
};

/// Resamples the spatial axes of (N, C, spatial...).
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// Moves channels into space: (..., C * r * r, H, W) to (..., C, H * r, W * r).
Tensor pixel_shuffle(const Tensor& x, Index upscale_factor);
/// The other way round.
Tensor pixel_unshuffle(const Tensor& x, Index downscale_factor);

/// For `grid_sample`.
struct GridSampleOptions {
  Interpolation mode = Interpolation::bilinear;
  PadMode padding_mode = PadMode::zeros;  ///< Or `border`, or `reflection`.
  bool align_corners = false;             ///< -1 and 1 are the centres of the corner pixels, not their edges.
};

/// Samples images (N, C, H, W) at the points of a grid (N, h, w, 2), which gives (N, C, h, w). A point is an x and a y,
/// each from -1 to 1 across the image.
Tensor grid_sample(const Tensor& images, const Tensor& grid, const GridSampleOptions& options = {});

/// The grid for outputs of shape `size` (N, C, h, w), in which each point has been moved by a matrix of (N, 2, 3).
Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners = false);

}  // namespace tarn
