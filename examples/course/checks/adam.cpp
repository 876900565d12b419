#include "adam.hpp"

#include "check.hpp"

TARN_EXERCISE(adam) {
  const Tensor w = tarn::tensor({1.0F, -2.0F, 30.0F}).requires_grad_();
  const Tensor twin = w.detach().clone().requires_grad_();
  Adam mine{w, 0.1};
  tarn::optim::Adam right({twin}, {.lr = 0.1});
  for (int step = 1; step <= 20; ++step) {
    for (const Tensor& each : {w, twin}) {
      each.zero_grad();
      (each * each).sum().backward();
    }
    mine.step();
    right.step();
    if (step == 1 || step == 20) expect_close(w, twin, tarn::text("the weights after step ", step));
  }
}
