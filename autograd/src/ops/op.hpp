// What every op includes. An op checks its arguments, computes its value, and records it beside its derivative.
#pragma once

#include <tarn/autograd/profile.hpp>
#include <tarn/autograd/tape.hpp>

namespace tarn {

using Grads = std::vector<Tensor>;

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
