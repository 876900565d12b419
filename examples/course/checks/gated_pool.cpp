#include "gated_pool.hpp"

#include "check.hpp"

TARN_EXERCISE(gated_pool) {
  GatedPool pool;
  const Tensor x = tarn::randn({1, 2, 2, 4});
  const Tensor max = tarn::max_pool2d(x, 2);
  const Tensor mean = tarn::avg_pool2d(x, 2);
  expect_close(pool(x), (max + mean) / 2, "at first it is halfway between the maximum and the mean");
  const Tensor mask = tarn::tensor({1.0F, -2.0F, 0.5F, 3.0F});
  pool.load_state_dict({{"mask", mask}});
  const Tensor share =
      tarn::sigmoid(tarn::conv2d(x, mask.reshape({1, 1, 2, 2}).repeat({2, 1, 1, 1}), {}, {.stride = 2, .groups = 2}));
  expect_close(pool(x), share * max + (1 - share) * mean, "the mask decides");
  const tarn::GradcheckReport report = tarn::gradcheck(pool, x);
  expect(report.ok && pool.parameters().size() == 1, tarn::text("the mask is a parameter; ", report));
}
