// Checks and small formulas that several ops have in common.
#pragma once

#include <tarn/autograd/math.hpp>
#include <tarn/autograd/op.hpp>
#include <tarn/autograd/resample.hpp>
#include <tarn/core/random.hpp>

namespace tarn::ops {

/// A row of unary_table.hpp, and its gradient, given the tensor that the row writes it in.
Tensor unary_op(core::Unary op, const Tensor& x, double a = 0, double b = 0);
Tensor unary_grad(core::Unary op, const Tensor& grad, const Tensor& used, double a = 0, double b = 0);

/// A BinaryOp.
Tensor binary_op(core::Binary op, const Tensor& x, const Tensor& y, double a = 0, std::optional<Shape> sum = {});
/// A gradient column of such a row, added up to `shape`.
Tensor binary_grad(const core::Formula& formula, const Tensor& x, const Tensor& y, const Tensor& g, const Shape& shape);
/// A row's values, added up over `axes`.
Tensor sum_of(std::string_view name, const core::Formula& row, const Tensor& x, const Tensor& y, const Axes& axes,
              bool keepdim = false);

/// x * weight, but 0 where the weight is 0 even if x is infinite or NaN.
inline Tensor weighted(const Tensor& x, const Tensor& weight) { return binary_op(core::Binary::weighted, x, weight); }

/// The p-norm of x - y over `axes`.
Tensor distance(std::string_view op, const Tensor& x, const Tensor& y, double p, const Axes& axes,
                bool keepdim = false);

/// Sums over the axes along which `shape` was broadcast to give x's.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// A copy whose axes lie in memory in the given order.
Tensor copy_in_order(const Tensor& x, const Shape& order);

/// Random numbers, which are drawn in row-major order and then laid out in the given one.
Tensor random_in_order(const core::Draw& draw, const Shape& order);

/// `gather` at positions that are known to fit.
Tensor take(const char* op, const Tensor& x, int axis, const Tensor& index);

/// x less its mean over `axes`. The mean is taken about the first element, so a constant gives exactly 0.
Tensor centred(const Tensor& x, const Axes& axes);

/// The positions of some axes of `shape`, in the order given. Throws if one is out of range or named twice.
Shape distinct_axes(std::string_view op, const Shape& axes, const Shape& shape);

/// A vector of channels in a shape that broadcasts over (N, C, ...).
inline Tensor by_channel(const Tensor& vector, const Tensor& x) {
  return vector.reshape(Shape::filled(x.dim() - 2, 1).with(0, vector.numel()));
}

/// As in PyTorch, a single number may be taken to have one axis, 0 or -1.
inline Shape at_least_1d(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

/// The permutation that puts axes back after `axes`, of which some may be negative.
inline Shape undoing(const Shape& axes) {
  Shape inverse = axes;
  for (int i = 0; i < axes.size(); ++i) inverse[axes[i]] = i;
  return inverse;
}

/// All axes of (N, C, ...) but the channels.
inline Shape all_but_channels(int rank) {
  Shape axes{0};
  for (int axis = 2; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

/// The outline of a row of binary_table.hpp.
inline Array binary_outline(core::Binary op, const Outlines& in) {
  return core::broadcast_outline(core::name_of(op), {in[0], in[1]}, core::result_dtype(op, in[0], in[1]));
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
  check(other.dim() == 1 && other.numel() == count, op, ": the ", name, " must have shape (", count, ") for input ",
        x.shape(), ", got ", other.shape());
}

}  // namespace tarn::ops
