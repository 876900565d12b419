#include "conv_gradients.hpp"

#include "check.hpp"

TARN_EXERCISE(conv_gradients) {
  const Tensor x = tarn::randn({1, 2, 3, 4}, tarn::float64).requires_grad_();
  const Tensor w = tarn::randn({3, 2, 2, 2}, tarn::float64).requires_grad_();
  const Tensor y = tarn::conv2d(x, w);
  const Tensor g = tarn::randn_like(y);
  y.backward(g);
  expect_close(input_gradient(g, w), x.grad(), "the input's gradient");
  expect_close(weight_gradient(g, x), w.grad(), "the weight's gradient");
}
