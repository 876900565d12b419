// Matrix products and convolutions.
#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {

Array matmul(const Array& a, const Array& b, const Epilogue& epilogue) {
  Shape shape = a.shape();
  shape[-1] = b.shape()[-1];
  Array c = Array::empty(shape, a.dtype());
  if (c.numel() > 0) (has_simd() && a.numel() > 0 ? fast::matmul : reference::matmul)(a, b, epilogue, c);
  return c;
}

Array convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue,
               const Prologue& prologue) {
  Array y = Array::empty(conv.geometry.output, x.dtype(), Layout::channels_last);
  if (y.numel() == 0) return y;
  if (has_simd()) {
    fast::convolve(x, weight, conv, epilogue, prologue, y);
  } else {
    reference::convolve(prologue(x), weight, conv, epilogue, y);
  }
  return y;
}

Array convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& total) {
  const bool adds_in_place = total.defined() && has_simd();
  Array dx = adds_in_place ? total : Array::empty(conv.geometry.input, grad.dtype(), Layout::channels_last);
  if (dx.numel() == 0) return dx;
  if (has_simd()) {
    fast::convolve_input_grad(grad, weight, conv, adds_in_place, dx);
    return dx;
  }
  reference::convolve_input_grad(grad, weight, conv, dx);
  if (total.defined()) binary_in_place(Binary::add, total, dx);
  return total.defined() ? total : dx;
}

Array convolve_weight_grad(const Array& grad, const Array& x, const Shape& shape, const Convolution& conv,
                           const Prologue& prologue) {
  if (grad.numel() == 0) return Array::full(shape, 0, grad.dtype());
  Array dw = Array::empty(shape, grad.dtype());
  if (has_simd()) {
    fast::convolve_weight_grad(grad, x, conv, prologue, dw);
  } else {
    reference::convolve_weight_grad(grad, prologue(x), conv, dw);
  }
  return dw;
}

PreparedConvolution prepare_convolution(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                        bool has_addend, int threads) {
  if (has_simd()) return fast::prepare_conv(weight, conv, epilogue, has_addend, threads);
  return {[=](const Array& x, const Array& addend, const Array& y, const Sequel* sequel) {
    const Epilogue without_relu{epilogue.scale, epilogue.shift};
    Array sums = convolve(x.reshape(conv.geometry.input), weight, conv, without_relu).reshape(y.shape());
    if (addend.defined()) sums = binary(Binary::add, sums, addend);
    y.copy_from(epilogue.relu ? unary(Unary::relu, sums) : sums);
    if (sequel != nullptr) sequel->run(0, y.numel());
  }};
}

}  // namespace tarn::core
