// Checks and small formulas that several ops have in common.
#pragma once

#include <tarn/autograd/math.hpp>
#include <tarn/core/elementwise.hpp>

#include "op.hpp"

namespace tarn {

/// The gradient of a row of unary_table.hpp, given the tensor that the row writes it in.
Tensor unary_grad(core::Unary op, const Tensor& grad, const Tensor& used, double a = 0);

/// Sums over the axes along which `shape` was broadcast to give x's.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// The positions of the k largest or smallest values along an axis.
Tensor top_positions(const Tensor& x, Index k, int axis, bool largest);

/// x less its mean over `axes`. The mean is taken about the first element, so a constant gives exactly 0.
Tensor centred(const Tensor& x, const Axes& axes);

/// weight * term, but 0 where the weight is 0 even if the term is infinite or NaN.
Tensor weighted(const Tensor& term, const Tensor& weight);

/// As in PyTorch, a single number may be taken to have one axis, 0 or -1.
inline Shape at_least_1d(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

/// All axes of (N, C, ...) but the channels.
inline Shape all_but_channels(int rank) {
  Shape axes{0};
  for (int axis = 2; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

/// A bias as the kernels take it.
inline Array packed(const Array& bias) { return bias.defined() ? bias.contiguous() : bias; }

/// Throws unless `other`, if it is defined, has x's dtype.
inline void check_same_dtype(std::string_view op, const Tensor& x, std::string_view name, const Tensor& other) {
  if (!other.defined()) return;
  check(other.dtype() == x.dtype(), op, ": the input is ", x.dtype(), " but the ", name, " is ", other.dtype(),
        "; convert one with .to()");
}

/// Throws unless `other`, if it is defined, has x's dtype and the shape (count).
inline void check_vector(std::string_view op, const Tensor& x, std::string_view name, const Tensor& other,
                         Index count) {
  check_same_dtype(op, x, name, other);
  if (!other.defined()) return;
  check(other.shape() == Shape{count}, op, ": the ", name, " must have shape (", count, ") for input ", x.shape(),
        ", got ", other.shape());
}

}  // namespace tarn
