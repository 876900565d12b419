// Reductions, and the ops on each line along an axis.
#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {

Array reduce(Reduce op, const Array& x, const Shape& axes) {
  Shape kept = x.shape();
  for (const Index axis : axes) {
    check(op == Reduce::sum || kept[axis] > 0, op == Reduce::max ? "max" : "min", ": axis ", axis, " of shape ",
          x.shape(), " is empty");
    kept[axis] = 1;
  }
  const DType dtype = op == Reduce::sum ? std::max(x.dtype(), int64) : x.dtype();
  if (kept == x.shape()) return dtype == x.dtype() ? x.clone() : x.to(dtype);
  if (x.numel() == 0) return Array::full(kept, 0, dtype);
  if (!has_simd()) return reference::reduce_to(op, x, kept).to(dtype).in_order(x.memory_order());
  Operands operands{x};
  return fast::reduce_to(op, nullptr, operands, Broadcast(x), kept);
}

Array map_sum(const Formula& formula, Operands operands, DType dtype, const Shape& shape) {
  const Broadcast terms(formula.is_binary ? name_of(static_cast<Binary>(formula.row)) : "sum", operands);
  if (terms.shape.numel() == 0) return Array::full(shape, 0, dtype);
  const Shape kept = with_rank(shape, terms.shape.size());
  for (Array& operand : operands) {
    if (operand.defined()) operand = operand.to(dtype);
  }
  Array sums;
  if (kept == terms.shape) {
    sums = map(formula, std::move(operands), dtype);
  } else if (has_simd()) {
    sums = fast::reduce_to(Reduce::sum, &formula, operands, terms, kept);
  } else {
    sums = reference::reduce_to(Reduce::sum, map(formula, operands, dtype), kept).to(dtype).in_order(terms.order);
  }
  return sums.shape() == shape ? sums : sums.reshape(shape);
}

Array softmax(const Array& x, int axis, bool log) {
  Array y = Array::empty_like(x, x.dtype());
  if (y.numel() > 0) (has_simd() ? fast::softmax : reference::softmax)(x, axis, log, y);
  return y;
}

Array softmax_grad(const Array& y, const Array& grad, int axis, bool log) {
  Array dx = Array::empty_like(y, y.dtype());
  if (dx.numel() > 0) (has_simd() ? fast::softmax_grad : reference::softmax_grad)(y, grad, axis, log, dx);
  return dx;
}

Array layer_norm(const Array& x, int axis, const Array& weight, const Array& bias, double eps) {
  Array y = Array::empty_like(x, x.dtype());
  if (y.numel() > 0) (has_simd() ? fast::layer_norm : reference::layer_norm)(x, axis, weight, bias, eps, y);
  return y;
}

std::array<Array, 3> layer_norm_grad(const Array& x, const Array& grad, int axis, const Array& weight, double eps) {
  const Array dx = Array::empty_like(x, x.dtype());
  if (x.numel() == 0) return {dx, Array::full(weight.shape(), 0, x.dtype()), Array::full(weight.shape(), 0, x.dtype())};
  const auto sums = (has_simd() ? fast::layer_norm_grad : reference::layer_norm_grad)(x, grad, axis, weight, eps, dx);
  return {dx, sums[0].reshape(weight.shape()), sums[1].reshape(weight.shape())};
}

Array cumsum(const Array& x, int axis, bool from_end) {
  Array y = Array::empty_like(x, std::max(x.dtype(), int64));
  if (y.numel() > 0) (has_simd() ? fast::cumsum : reference::cumsum)(x.to(y.dtype()), axis, from_end, y);
  return y;
}

Array rank(const Array& x, int axis, const Ranking& ranking) {
  Shape shape = x.shape();
  shape[axis] = ranking.count;
  if (shape.numel() == 0) return Array::empty(shape, int64);
  Array positions = Array::empty_in_order(shape, int64, x.memory_order());
  (has_simd() ? fast::rank : reference::rank)(x, axis, ranking, positions);
  return positions;
}

}  // namespace tarn::core
