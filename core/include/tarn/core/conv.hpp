#pragma once

#include <tarn/core/matmul.hpp>
#include <tarn/core/windows.hpp>

namespace tarn::core {

/// A convolution of (N, C, spatial...) input with (out channels, C / groups, kernel...) weights.
/// `geometry.output` has the out channels. All arrays of a call have one floating dtype, and any strides.
struct Convolution {
  Geometry geometry;
  Index groups;
  bool operator==(const Convolution&) const = default;
};

/// The output, in channels-last layout. Packed weights are kept until the weight's version changes.
Array convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue = {});

/// The gradient of the input, in channels-last layout.
Array convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv);

/// The gradient of a weight of the given shape.
Array convolve_weight_grad(const Array& grad, const Array& x, const Shape& shape, const Convolution& conv);

}  // namespace tarn::core
