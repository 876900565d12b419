// Ops that work on each line along one axis. The axis is not negative, and results keep the layout.
#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// The softmax of a floating array, or its logarithm.
Array softmax(const Array& x, int axis, bool log);
/// Its input's gradient, given its output.
Array softmax_grad(const Array& y, const Array& grad, int axis, bool log);

/// (x - mean) / sqrt(variance + eps) * weight + bias, with a weight and a bias for each position along the axis.
Array layer_norm(const Array& x, int axis, const Array& weight, const Array& bias, double eps);
/// The gradients of x, the weight and the bias.
std::array<Array, 3> layer_norm_grad(const Array& x, const Array& grad, int axis, const Array& weight, double eps);

/// Running sums, from the start or from the end. Integers give int64.
Array cumsum(const Array& x, int axis, bool from_end);

/// `count` places of a sorted line, from `first` on. NaN is largest, and of equal values the first comes first.
struct Ranking {
  Index first, count;
  bool largest;           ///< Sort from the largest down.
  bool nan_wins = false;  ///< A line with a NaN gives the position of its first.
};

/// The int64 positions along the axis of the values in those places.
Array rank(const Array& x, int axis, const Ranking& ranking);

}  // namespace tarn::core
