// One gradient three ways, and the graph behind it. Draw that with: autograd_tour | sed -n '/^digraph/,$p' | dot -Tpng
#include <tarn/tarn.hpp>

#include <iostream>

using tarn::Tensor;

int main() {
  const Tensor x = tarn::tensor({1.0, -2.0, 0.5});
  const Tensor w = tarn::tensor({0.3, 0.1, -0.4}).requires_grad_();
  const auto loss = [&](const Tensor& weights) { return tarn::pow(tarn::tanh((weights * x).sum()) - 1, 2); };

  // By hand: with y = tanh(w . x), the chain rule gives 2 (y - 1) (1 - y^2) x.
  const Tensor y = tarn::tanh((w.detach() * x).sum());
  const Tensor by_hand = 2 * (y - 1) * (1 - y * y) * x;

  // By tape: each op noted its own derivative, and backward multiplies them from the end.
  const Tensor result = loss(w);
  result.backward();

  // By finite differences: nudge one weight at a time.
  const Tensor by_differences = tarn::zeros({3}, tarn::float64);
  for (tarn::Index i = 0; i < 3; ++i) {
    const Tensor nudge = (tarn::arange(3) == i).to(tarn::float64) * 1e-6;
    by_differences[i].copy_((loss(w.detach() + nudge) - loss(w.detach() - nudge)) / 2e-6);
  }

  std::cout << "by hand         " << by_hand << "\nby tape         " << w.grad() << "\nby differences  "
            << by_differences << "\n\n"
            << tarn::to_dot(result, {{"w", w}, {"loss", result}});
  return tarn::allclose(w.grad(), by_hand) && tarn::allclose(w.grad(), by_differences) ? 0 : 1;
}
