#include "own_gradient.hpp"

#include "check.hpp"

TARN_EXERCISE(own_gradient) {
  const tarn::GradcheckReport report = tarn::gradcheck(lengths, tarn::randn({3, 4}));
  expect(report.ok, tarn::text(report));
  const Tensor x = tarn::tensor({{0.0F, 0.0F}, {3.0F, 4.0F}}).requires_grad_();
  lengths(x).sum().backward();
  expect_close(x.grad(), tarn::tensor({{0.0F, 0.0F}, {0.6F, 0.8F}}), "a row of zeros has the gradient 0");
}
