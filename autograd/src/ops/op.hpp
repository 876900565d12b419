// What every op includes. An op checks its arguments, computes its value, and records it beside its derivative.
#pragma once

#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>

#include "../node.hpp"

namespace tarn {

using Grads = std::vector<Tensor>;

/// Records an op that takes a part of x. `add_to(grad, total)` adds the gradient to that part of x's, so that taking
/// each of n rows costs n steps in backward, and not n * n.
inline Tensor record_part(std::string_view name, const Tensor& x, const Array& value, const std::vector<Tensor>& saved,
                          const std::function<void(const Tensor&, const Array&)>& add_to) {
  Tensor y = record(name, {x}, Tensor(value), saved,
                    [add_to, whole = x.shape(), layout = x.array().nearest_layout()](const Tensor& grad) {
                      const Array total = Array::full(whole, 0, grad.dtype(), layout);
                      add_to(grad, total);
                      return Grads{Tensor(total)};
                    });
  if (y.requires_grad()) y.node()->add_to = add_to;
  return y;
}

/// As in PyTorch, a single number may be taken to have one axis, 0 or -1.
inline Shape at_least_1d(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

/// x less its mean over `axes`. The mean is taken about the first element, so a constant gives exactly 0.
Tensor centred(const Tensor& x, const Axes& axes);

/// weight * term, but 0 where the weight is 0 even if the term is infinite or NaN.
Tensor weighted(const Tensor& term, const Tensor& weight);

/// The data of a tensor that may be undefined.
inline Array array_or_none(const Tensor& tensor) { return tensor.defined() ? tensor.array() : Array(); }

/// A bias as the kernels take it.
inline Array packed(const Tensor& bias) { return bias.defined() ? bias.array().contiguous() : Array(); }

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
