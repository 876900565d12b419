// A training loop written by hand. Usage: quickstart [FOLDER with the Fashion-MNIST files]
#include <tarn/tarn.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>

namespace nn = tarn::nn;
namespace data = tarn::data;

#if __has_include(<tarn/extras.hpp>)
data::TensorDataset load(const std::string& folder, bool for_training) {
  return data::load_mnist(folder, for_training ? data::Split::train : data::Split::test);
}
#else
// An IDX file of bytes has two zeros, an 8 and the rank, then each size in 4 bytes, and then the values.
tarn::Tensor read_idx(const std::string& path, int rank) {
  std::ifstream file(std::filesystem::path(path), std::ios::binary);
  tarn::check(file.is_open(), path, ": cannot open; without tarn's extras, .gz files must be unpacked with gunzip");
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const int header = 4 + 4 * rank;
  tarn::check(std::ssize(bytes) > header && bytes[0] == 0 && bytes[2] == 8 && bytes[3] == rank, path,
              ": not an unpacked IDX file of bytes with rank ", rank);
  return tarn::from_vector(bytes, {std::ssize(bytes)}).slice(0, header, std::ssize(bytes));
}

data::TensorDataset load(const std::string& folder, bool for_training) {
  const std::string start = folder + (for_training ? "/train" : "/t10k");
  const tarn::Tensor images = read_idx(start + "-images-idx3-ubyte", 3).reshape({-1, 1, 28, 28});
  return data::TensorDataset(images, read_idx(start + "-labels-idx1-ubyte", 1).to(tarn::int64));
}
#endif

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? tarn::utf8_arguments(argc, argv)[1] : "/usr/share/datasets/fashion-mnist";
  const data::Normalization pixels{.mean = {73}, .std = {90}};
  data::Loader train(load(folder, /*for_training=*/true), {.shuffle = true, .normalization = pixels});
  data::Loader test(load(folder, /*for_training=*/false), {.normalization = pixels});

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
