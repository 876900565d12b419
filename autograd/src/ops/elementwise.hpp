// The forms that elementwise ops share.
#pragma once

#include <tarn/autograd/math.hpp>
#include <tarn/core/elementwise.hpp>

#include "op.hpp"

namespace tarn {

/// Which tensor a derivative is written in terms of. Only that one is saved.
enum class From { input, output };

/// Records op(x), where derivative(grad, x or y) is the gradient of x.
inline Tensor unary_op(core::Unary op, const Tensor& x, From from, Tensor (*derivative)(const Tensor&, const Tensor&)) {
  const OpTimer timer(core::name_of(op));
  const Tensor y(core::unary(op, x.array()));
  const Tensor& saved = from == From::input ? x : y;
  return record(core::name_of(op), {x}, y, {saved}, [=](const Tensor& grad) { return Grads{derivative(grad, saved)}; });
}

/// `grad` where `output` is positive, and 0 elsewhere.
inline Tensor relu_grad(const Tensor& grad, const Tensor& output) {
  return Tensor(core::binary(core::Binary::relu_grad, grad.array(), output.array()));
}

}  // namespace tarn
