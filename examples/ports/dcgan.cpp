// A DCGAN (Radford et al., arXiv 1511.06434) for 16x16 images: one step of training, and the images that it then makes.
#include "compare.hpp"

struct Dcgan : nn::Module {
  nn::Sequential& generator = add(
      "generator",
      nn::Sequential(nn::ConvTranspose2d(8, 16, 4, {.bias = false}), nn::BatchNorm2d(16), nn::ReLU(),
                     nn::ConvTranspose2d(16, 8, 4, {.stride = 2, .padding = 1, .bias = false}), nn::BatchNorm2d(8),
                     nn::ReLU(), nn::ConvTranspose2d(8, 1, 4, {.stride = 2, .padding = 1, .bias = false}), nn::Tanh()));
  nn::Sequential& discriminator =
      add("discriminator",
          nn::Sequential(nn::Conv2d(1, 8, 4, {.stride = 2, .padding = 1, .bias = false}), nn::LeakyReLU(0.2),
                         nn::Conv2d(8, 16, 4, {.stride = 2, .padding = 1, .bias = false}), nn::BatchNorm2d(16),
                         nn::LeakyReLU(0.2), nn::Conv2d(16, 1, 4, {.bias = false}), nn::Sigmoid(), nn::Flatten(0)));
};

int main(int argc, char** argv) {
  Dcgan gan;
  tarn::optim::Adam for_generator(gan.generator.parameters(), {.lr = 2e-4, .betas = {0.5, 0.999}});
  tarn::optim::Adam for_discriminator(gan.discriminator.parameters(), {.lr = 2e-4, .betas = {0.5, 0.999}});

  return compare(argc, argv, gan, [&](const Tensor& noise) {
    const Index count = noise.size(0);
    const Tensor waves = tarn::linspace(0, 100, count * 256).reshape({count, 1, 16, 16});
    const Tensor real = tarn::sin(waves);
    const Tensor yes = tarn::ones({count});
    const Tensor no = tarn::zeros({count});
    gan.train();
    const Tensor fake = gan.generator(noise);

    for_discriminator.zero_grad();
    tarn::binary_cross_entropy(gan.discriminator(real), yes).backward();
    tarn::binary_cross_entropy(gan.discriminator(fake.detach()), no).backward();
    for_discriminator.step();

    for_generator.zero_grad();
    tarn::binary_cross_entropy(gan.discriminator(fake), yes).backward();
    for_generator.step();

    gan.eval();
    return gan.generator(noise);
  });
}
