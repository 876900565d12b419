#pragma once

#include <tarn/core/matmul.hpp>
#include <tarn/core/norm.hpp>
#include <tarn/core/windows.hpp>

namespace tarn::core {

/// A convolution of (N, C, spatial...) input with (out channels, C / groups, kernel...) weights.
/// `geometry.output` has the out channels. All arrays of a call have one floating dtype, and any strides.
struct Convolution {
  Geometry geometry;
  Index groups;
  bool operator==(const Convolution&) const = default;
};

/// A norm and an activation that a convolution applies to its input, a block at a time, so that their result is never
/// stored. Each part is optional, but an activation needs a norm.
struct Prologue {
  /// The same, for all of x at once.
  Array operator()(const Array& x) const { return norm != nullptr ? norm->apply(x, {.activation = activation}) : x; }

  const Normalizer* norm = nullptr;
  std::optional<Formula> activation{};
};

/// The output, in channels-last layout. Packed weights are kept until the weight's version changes.
Array convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue = {},
               const Prologue& prologue = {});

/// The gradient of the input, in channels-last layout. If there is a `total` in that layout, it is added to that.
Array convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& total = {});

/// The gradient of a weight of the given shape.
Array convolve_weight_grad(const Array& grad, const Array& x, const Shape& shape, const Convolution& conv,
                           const Prologue& prologue = {});

}  // namespace tarn::core
