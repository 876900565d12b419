// An encoder that remembers where its maxima were, and a decoder that puts values back there. Writes autoencoder.png.
#include "fashion.hpp"

namespace {

nn::Sequential block(Index in, Index out) {
  return nn::Sequential{nn::Conv2d(in, out, 3, {.padding = 1}), nn::BatchNorm2d(out), nn::ReLU()};
}

struct Autoencoder : nn::Layer {
  nn::Sequential& down1 = add("down1", block(1, 16));
  nn::Sequential& down2 = add("down2", block(16, 4));
  nn::Sequential& up2 = add("up2", block(4, 16));
  nn::Conv2d& up1 = add("up1", nn::Conv2d(16, 1, 3, {.padding = 1}));

  // Gives the logit of each pixel.
  Tensor forward(const Tensor& x) const override {
    const auto [half, outer] = tarn::max_pool2d_with_indices(down1(x), 2);
    const auto [code, inner] = tarn::max_pool2d_with_indices(down2(half), 2);
    return up1(tarn::max_unpool2d(up2(tarn::max_unpool2d(code, inner, 2)), outer, 2));
  }
};

void reconstruct(const std::string& folder) {
  Autoencoder model;
  const Tensor images = fashion(folder, tarn::data::Split::test).batch(0).input;
  const double before = tarn::mse_loss(tarn::sigmoid(model(images)), images).item<double>();
  train(model, fashion(folder, tarn::data::Split::train),
        [&](const auto& batch) { return tarn::binary_cross_entropy_with_logits(model(batch.input), batch.input); });

  const tarn::NoGrad no_grad;
  const Tensor copies = tarn::sigmoid(model(images));
  std::cout << "mean squared error on test images: " << before << " before, "
            << tarn::mse_loss(copies, images).item<double>() << " after\n";
  tarn::save_png("autoencoder.png", tarn::image_grid(tarn::cat({images.slice(0, 0, 8), copies.slice(0, 0, 8)})));
  std::cout << "autoencoder.png has eight test images above their reconstructions\n";
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, reconstruct); }
