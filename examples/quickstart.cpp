// A training loop written by hand. Usage: quickstart [FOLDER with the Fashion-MNIST files]
#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
namespace data = tarn::data;

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? tarn::utf8_arguments(argc, argv)[1] : "/usr/share/datasets/fashion-mnist";
  const data::Normalization pixels{.mean = {73}, .std = {90}};
  data::Loader train(data::load_mnist(folder, data::Split::train), {.shuffle = true, .normalization = pixels});
  data::Loader test(data::load_mnist(folder, data::Split::test), {.normalization = pixels});

  nn::Sequential model(nn::Conv2d(1, 16, 3), nn::FractionalMaxPool2d(2, {.output_size = 18}), nn::BatchNorm2d(16),
                       nn::ReLU(), nn::Conv2d(16, 32, 3), nn::BatchNorm2d(32), nn::ReLU(), nn::LPPool2d(2, 2),
                       nn::Conv2d(32, 64, 3), nn::AdaptiveMaxPool2d(3), nn::BatchNorm2d(64), nn::ReLU(), nn::Flatten(),
                       nn::Linear(64 * 3 * 3, 10));
  tarn::optim::AdamW optimizer(model.parameters());
  tarn::optim::OneCycleLR schedule(optimizer, 0.01, train.size());

  for (const auto& [images, labels] : train) {
    optimizer.zero_grad();
    tarn::cross_entropy(model(images), labels).backward();
    optimizer.step();
    schedule.step();
  }

  model.eval();
  const tarn::NoGrad no_grad;
  double right = 0;
  double seen = 0;
  for (const auto& [images, labels] : test) {
    right += (model(images).argmax(1) == labels).sum().item<double>();
    seen += static_cast<double>(labels.numel());
  }
  std::cout << "test accuracy " << 100 * right / seen << "%\n";
} catch (const tarn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
