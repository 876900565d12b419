#include <tarn/tarn.hpp>
#include <tarn/xtensor.hpp>

#include <iostream>

namespace nn = tarn::nn;

int main() try {
  const tarn::Tensor images = tarn::randn({4, 1, 8, 8});
  const tarn::Tensor labels = tarn::from_xtensor(3 - tarn::as_xtensor<tarn::Index>(tarn::arange(4)));
  const nn::Sequential model(nn::Conv2d(1, 8, 3), nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(), nn::Linear(72, 4));
  tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.01});
  for (int step = 0; step < 100; ++step) {
    optimizer.zero_grad();
    tarn::cross_entropy(model(images), labels).backward();
    optimizer.step();
  }
  std::cout << "trained with " << tarn::simd_level() << " kernels: " << model(images).argmax(1) << '\n';
  return tarn::allclose(model(images).argmax(1), labels) ? 0 : 1;
} catch (const tarn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
