#include "max_gradient.hpp"

#include "check.hpp"

TARN_EXERCISE(max_gradient) {
  const Tensor x = tarn::tensor({{1.0, 5.0, 2.0, 2.0, 0.0, 7.0, 7.0, 3.0}}).requires_grad_();
  for (const auto& [kernel, stride] : {std::pair(2U, 2U), std::pair(3U, 1U)}) {
    const Tensor y = tarn::max_pool1d(x, kernel, stride);
    const Tensor grad = tarn::arange(y.numel(), tarn::float64).reshape(y.shape()) + 1;
    const std::vector<double> mine = backward(x.to_vector<double>(), grad.to_vector<double>(), kernel, stride);
    expect_close(tarn::from_vector(mine, x.shape()), tarn::grad(y, {x}, {.grad_outputs = {grad}})[0],
                 tarn::text("kernel ", kernel, ", stride ", stride));
  }
}
