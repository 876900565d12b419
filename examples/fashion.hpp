// What the examples on Fashion-MNIST share. Each takes the folder of the data as its first argument.
#pragma once

#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;

/// Batches of images with pixels in [0, 1].
inline tarn::data::Loader fashion(const std::string& folder, tarn::data::Split split) {
  return tarn::data::Loader(tarn::data::load_mnist(folder, split),
                            {.shuffle = split == tarn::data::Split::train, .normalization = {.std = {255}}});
}

/// Trains for one epoch, with `loss` giving that of a batch.
inline void train(nn::Module& model, tarn::data::Loader loader,
                  const std::function<Tensor(const tarn::data::Example&)>& loss) {
  tarn::optim::AdamW optimizer(model.parameters());
  tarn::optim::OneCycleLR schedule(optimizer, 0.01, loader.size());
  for (const tarn::data::Example& batch : loader) {
    optimizer.zero_grad();
    loss(batch).backward();
    optimizer.step();
    schedule.step();
  }
  model.eval();
}

/// Calls `example` with the data's folder, and reports an error as a line.
inline int run(int argc, char** argv, void (*example)(const std::string&)) try {
  example(argc > 1 ? tarn::utf8_arguments(argc, argv)[1] : "/usr/share/datasets/fashion-mnist");
  return 0;
} catch (const tarn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
