#include "own_loss.hpp"

#include "check.hpp"

TARN_EXERCISE(own_loss) {
  const Tensor labels = tarn::tensor({2, 0});
  for (const int scale : {1, 200}) {
    const Tensor logits = (tarn::tensor({{1.0F, 2.0F, 0.5F}, {-1.0F, -3.0F, -2.0F}}) * scale).requires_grad_();
    const Tensor mine = own_loss::cross_entropy(logits, labels);
    const Tensor right = tarn::cross_entropy(logits, labels);
    expect_close(mine, right, tarn::text("the loss of logits of about ", scale));
    expect_close(tarn::grad(mine, {logits})[0], tarn::grad(right, {logits})[0], "its gradient");
  }
}
