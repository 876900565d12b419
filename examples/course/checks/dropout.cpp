#include "dropout.hpp"

#include "check.hpp"

TARN_EXERCISE(dropout) {
  Dropout layer(0.25);
  const Tensor x = (3 * tarn::ones({100, 100})).requires_grad_(), y = layer(x);
  const auto dropped = (y == 0).sum().item<int>() / 100;
  expect(dropped >= 23 && dropped <= 27,
         tarn::text("with p = 0.25, a quarter of the values are 0; of yours, ", dropped, "% are"),
         "Keep a value where its random number is at least p.");
  expect_close(y.max(), tarn::tensor(4.0F), "a 3 that is kept grows, so that the mean stays",
               "Divide by the share that is kept.");
  expect((y[0] != y[1]).any().item<bool>() && (layer(x) != y).any().item<bool>(),
         "each example and each call drops other values");
  expect(tarn::allclose(tarn::grad(y.sum(), {x})[0], y / 3), "the gradient is dropped and scaled in the same way");
  layer.eval();
  expect_close(layer(x[0].slice(0, 0, 20)), x[0].slice(0, 0, 20), "in eval mode nothing changes", "Ask is_training().");
}
