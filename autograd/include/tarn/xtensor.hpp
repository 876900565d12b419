// Between tensors and xtensor's expressions, for prototyping. Neither direction is recorded on the tape.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/xtensor.hpp>

namespace tarn {

/// A view of a tensor's elements, with its strides, that keeps them alive. Throws unless T is the dtype's type.
/// As with PyTorch's `numpy()`, writes through it are not recorded.
template <Element T>
auto as_xtensor(const Tensor& tensor) {
  check(tensor.dtype() == dtype_of<T>, "as_xtensor: asked for ", dtype_of<T>, " from a tensor of ", tensor.dtype());
  return core::adapt(tensor.array(), const_cast<T*>(tensor.array().data<T>()));
}

/// Evaluates an expression straight into a new tensor. Integer types that tarn lacks become int64.
template <class E>
Tensor from_xtensor(const xt::xexpression<E>& expression) {
  using Number = std::decay_t<typename E::value_type>;
  const E& values = expression.derived_cast();
  Shape shape;
  for (const auto size : values.shape()) shape.push_back(static_cast<Index>(size));
  const Array result = Array::empty(shape, dtype_of<Number>);
  std::copy_n(values.template begin<xt::layout_type::row_major>(), result.numel(), result.writable<StoredAs<Number>>());
  return Tensor(result);
}

}  // namespace tarn
