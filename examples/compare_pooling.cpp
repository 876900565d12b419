// Is a home-made pooling layer any good? One small CNN is trained with it and with each built-in family, from several
// seeds, because one run differs from the next by about as much as the layers do.
// Usage: compare_pooling [FOLDER with the Fashion-MNIST files]
#include <iomanip>

#include "fashion.hpp"

namespace {

// A learned blend of max and average pooling.
struct MixedPool : nn::Layer {
  Tensor balance = parameter("balance", tarn::zeros({1}));

  Tensor forward(const Tensor& x) const override {
    const Tensor share = tarn::sigmoid(balance);
    return share * tarn::max_pool2d(x, 2) + (1 - share) * tarn::avg_pool2d(x, 2);
  }
};

nn::Sequential network(const auto& first_pool, const auto& second_pool) {
  nn::Sequential model(nn::Conv2d(1, 16, 3, {.padding = 1}), first_pool, nn::BatchNorm2d(16), nn::ReLU(),
                       nn::Conv2d(16, 32, 3, {.padding = 1}), second_pool, nn::BatchNorm2d(32), nn::ReLU(),
                       nn::Flatten());
  model.push_back(nn::Linear(model.output_shape({1, 1, 28, 28})[1], 10));
  return model;
}

void compare(const std::string& folder) {
  // Layers are chosen on validation data, so the test part stays unread.
  const tarn::data::TensorDataset images = tarn::data::load_mnist(folder, tarn::data::Split::train);
  std::cout << "pooling           validation accuracy over 3 seeds\n" << std::fixed << std::setprecision(1);
  const auto trial = [&](const char* name, const auto& first_pool, const auto& second_pool) {
    std::vector<Tensor> accuracies;
    for (const std::uint64_t seed : {0U, 1U, 2U}) {
      tarn::manual_seed(seed);  // Each layer gets the same weights, split and order.
      nn::Sequential model = network(first_pool, second_pool);
      const nn::FitResult run =
          nn::fit(model, images, {.epochs = 1, .validation = 0.1, .normalize = true, .quiet = true});
      accuracies.push_back(tarn::full({}, 100 * run.history.back().at("validation_accuracy")));
    }
    const Tensor all = tarn::stack(accuracies);
    std::cout << std::left << std::setw(18) << name << all.mean().item<double>() << "% +- " << all.std().item<double>()
              << std::endl;
  };
  trial("mixed (home-made)", MixedPool(), MixedPool());
  trial("max", nn::MaxPool2d(2), nn::MaxPool2d(2));
  trial("average", nn::AvgPool2d(2), nn::AvgPool2d(2));
  trial("LP, p = 2", nn::LPPool2d(2, 2), nn::LPPool2d(2, 2));
  trial("adaptive max", nn::AdaptiveMaxPool2d(13), nn::AdaptiveMaxPool2d(7));
  trial("adaptive average", nn::AdaptiveAvgPool2d(13), nn::AdaptiveAvgPool2d(7));
  trial("fractional max", nn::FractionalMaxPool2d(2, {.output_size = 16}),
        nn::FractionalMaxPool2d(2, {.output_size = 7}));
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, compare); }
