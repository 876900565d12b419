// One small CNN, trained for an epoch with each family of pooling.
#include <chrono>
#include <iomanip>

#include "fashion.hpp"

namespace {

// Fractional pooling draws new windows for each pass, so averaging passes is like asking several models.
double accuracy(const nn::Layer& model, tarn::data::Loader& test, int passes) {
  const tarn::NoGrad no_grad;
  std::vector<Tensor> right;
  for (const auto& [images, labels] : test) {
    const Tensor votes = tarn::softmax(model(images), 1);
    for (int pass = 1; pass < passes; ++pass) votes += tarn::softmax(model(images), 1);
    right.push_back(votes.argmax(1) == labels);
  }
  return 100 * tarn::cat(right).to(tarn::float32).mean().item<double>();
}

void compare(const std::string& folder) {
  const tarn::data::Loader training = fashion(folder, tarn::data::Split::train);
  tarn::data::Loader test = fashion(folder, tarn::data::Split::test);
  std::cout << "pooling                 accuracy  seconds\n" << std::fixed << std::setprecision(1);
  const auto trial = [&](const std::string& name, auto first,
                         auto second) {  // From 28x28 to 13x13 or 14x14, and then less.
    tarn::manual_seed(0);
    nn::Sequential model{nn::Conv2d(1, 16, 3, {.padding = 1}),
                         first,
                         nn::BatchNorm2d(16),
                         nn::ReLU(),
                         nn::Conv2d(16, 32, 3, {.padding = 1}),
                         second,
                         nn::BatchNorm2d(32),
                         nn::ReLU(),
                         nn::Flatten()};
    model.push_back(nn::Linear(model.output_shape({1, 1, 28, 28})[1], 10));
    const auto start = std::chrono::steady_clock::now();
    train(model, training, [&](const auto& batch) { return tarn::cross_entropy(model(batch.input), batch.target); });
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    for (const int passes : name == "fractional max" ? std::vector{1, 8} : std::vector{1}) {
      std::cout << std::left << std::setw(26) << (passes > 1 ? tarn::text("  with ", passes, " passes") : name)
                << std::right << std::setw(5) << accuracy(model, test, passes) << '%' << std::setw(9) << time.count()
                << std::endl;
    }
  };
  trial("max", nn::MaxPool2d(2), nn::MaxPool2d(2));
  trial("average", nn::AvgPool2d(2), nn::AvgPool2d(2));
  trial("LP, p = 2", nn::LPPool2d(2, 2), nn::LPPool2d(2, 2));
  trial("adaptive max", nn::AdaptiveMaxPool2d(13), nn::AdaptiveMaxPool2d(7));
  trial("adaptive average", nn::AdaptiveAvgPool2d(13), nn::AdaptiveAvgPool2d(7));
  trial("fractional max", nn::FractionalMaxPool2d(2, {.output_size = 16}),
        nn::FractionalMaxPool2d(2, {.output_size = 9}));
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, compare); }
