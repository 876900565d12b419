// A pooling layer of your own, from its formula to a verdict: is it right, is it quick, and does it help a network?
// docs/inventing.md goes through the steps.
// Usage: custom_pooling [FOLDER with the Fashion-MNIST files]
#include <chrono>
#include <iomanip>

#include "fashion.hpp"

namespace {

// Each window's values, weighted by their softmax. At a sharpness of 0 that is their mean, and it tends to their
// maximum.
struct SoftPool : nn::Layer {
  Tensor sharpness = parameter("sharpness", tarn::ones({1}));

  Tensor forward(const Tensor& x) const override {
    const Tensor windows = tarn::windows2d(x, 2);
    return (tarn::softmax(sharpness * windows, -1) * windows).sum(-1);
  }
};

void check_gradients() {
  const tarn::GradcheckReport report = tarn::gradcheck(SoftPool(), tarn::randn({2, 3, 6, 6}));
  tarn::check(report.ok, report);
  std::cout << report << "\n\n";
}

// The median time of a forward and a backward pass.
double milliseconds(const nn::Layer& layer, const Tensor& x) {
  const Tensor grad = tarn::ones_like(layer(x));
  std::vector<double> times;
  for (int round = 0; round < 21; ++round) {
    x.zero_grad();
    const auto start = std::chrono::steady_clock::now();
    layer(x).backward(grad);
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void measure_time() {
  const SoftPool pool;
  const auto compiled = nn::compile(pool);
  const Tensor x = tarn::randn({32, 64, 32, 32}).channels_last().requires_grad_();
  std::cout << "eager        " << milliseconds(pool, x) << " ms\n";
  std::cout << "compiled     " << milliseconds(compiled, x) << " ms\n";
  std::cout << "max pooling  " << milliseconds(nn::MaxPool2d(2), x) << " ms\n";
  std::cout << compiled.graph() << '\n';
}

nn::Sequential network(const auto& first_pool, const auto& second_pool) {
  nn::Sequential model(nn::Conv2d(1, 16, 3, {.padding = 1}), first_pool, nn::BatchNorm2d(16), nn::ReLU(),
                       nn::Conv2d(16, 32, 3, {.padding = 1}), second_pool, nn::BatchNorm2d(32), nn::ReLU(),
                       nn::Flatten());
  model.push_back(nn::Linear(model.output_shape({1, 1, 28, 28})[1], 10));
  return model;
}

// One run differs from the next by about as much as the layers do, so each is trained from several seeds.
void compare(const std::string& folder) {
  // Layers are chosen on validation data, so the test part stays unread.
  const tarn::data::TensorDataset images = tarn::data::load_mnist(folder, tarn::data::Split::train);
  std::cout << "pooling           validation accuracy over 5 seeds\n";
  const auto trial = [&](const char* name, const auto& first_pool, const auto& second_pool) {
    // With each seed, all layers get the same weights, split and order.
    const nn::Trials runs =
        nn::fit_trials([&] { return network(first_pool, second_pool); }, images,
                       {.epochs = 1, .validation = 0.1, .normalize = true, .quiet = true}, {.seeds = 5});
    std::cout << std::left << std::setw(18) << name << 100 * runs.mean << "% +- " << 100 * runs.std << std::endl;
  };
  trial("soft (our own)", SoftPool(), SoftPool());
  trial("max", nn::MaxPool2d(2), nn::MaxPool2d(2));
  trial("average", nn::AvgPool2d(2), nn::AvgPool2d(2));
  trial("LP, p = 2", nn::LPPool2d(2, 2), nn::LPPool2d(2, 2));
  trial("adaptive max", nn::AdaptiveMaxPool2d(13), nn::AdaptiveMaxPool2d(7));
  trial("adaptive average", nn::AdaptiveAvgPool2d(13), nn::AdaptiveAvgPool2d(7));
  trial("fractional max", nn::FractionalMaxPool2d(2, {.output_size = 16}),
        nn::FractionalMaxPool2d(2, {.output_size = 7}));
}

void all_steps(const std::string& folder) {
  check_gradients();
  std::cout << std::fixed << std::setprecision(2);
  measure_time();
  compare(folder);
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, all_steps); }
