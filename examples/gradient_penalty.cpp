// The critic of a WGAN-GP (Gulrajani et al., arXiv 1704.00028). Its loss holds a gradient, so training it takes second
// derivatives. Here it learns how far apart two kinds of image are, while the penalty keeps its slope near 1.
#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Tensor;

int main() {
  const nn::Sequential critic(nn::Conv2d(1, 8, 3), nn::LeakyReLU(0.2), nn::AvgPool2d(2), nn::Flatten(),
                              nn::Linear(72, 1));
  tarn::optim::Adam optimizer(critic.parameters(), {.lr = 0.005, .betas = {0.5, 0.9}});

  for (int step = 1; step <= 300; ++step) {
    const Tensor real = tarn::randn({32, 1, 8, 8}) + 0.25;
    const Tensor fake = tarn::randn({32, 1, 8, 8});
    const Tensor share = tarn::rand({32, 1, 1, 1});
    const Tensor between = (share * real + (1 - share) * fake).requires_grad_();

    // With create_graph the slope has a history, which leads back to the critic's weights.
    const Tensor slope = tarn::grad(critic(between).sum(), {between}, {.create_graph = true})[0];
    const Tensor steepness = tarn::sqrt((slope * slope).sum({1, 2, 3}));
    const Tensor distance = critic(real).mean() - critic(fake).mean();
    const Tensor loss = 10 * tarn::pow(steepness - 1, 2).mean() - distance;

    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step % 100 == 0)
      std::cout << "distance " << distance.item<float>() << ", slope " << steepness.mean().item<float>() << '\n';
  }
}
