// The Hessian of a loss times a vector, without the Hessian: it is the gradient of (gradient . vector). Repeating that
// product finds the direction in which the loss curves most, which limits the learning rate.
#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Tensor;

int main() {
  const nn::Sequential model{nn::Conv1d(1, 4, 3), nn::Tanh(), nn::MaxPool1d(2), nn::Flatten(), nn::Linear(28, 3)};
  const std::vector<Tensor> weights = model.parameters();
  const Tensor signals = tarn::randn({64, 1, 16});
  const Tensor loss = tarn::cross_entropy(model(signals), tarn::randint(0, 3, {64}));
  const std::vector<Tensor> slopes = tarn::grad(loss, weights, {.create_graph = true});

  std::vector<Tensor> direction;
  direction.reserve(weights.size());
  for (const Tensor& weight : weights) direction.push_back(tarn::randn(weight.shape()));
  for (int round = 1; round <= 30; ++round) {
    direction = tarn::grad(slopes, weights, {.grad_outputs = direction, .retain_graph = true});

    const Tensor squares = tarn::zeros({});
    for (const Tensor& part : direction) squares += (part * part).sum();
    for (const Tensor& part : direction) part /= tarn::sqrt(squares);
    if (round % 10 == 0) std::cout << "largest curvature " << tarn::sqrt(squares).item<float>() << '\n';
  }
}
