// A 1-D and a 3-D classifier, on data that this program makes up.
#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;
using tarn::data::Example;

namespace {

constexpr Index batch = 32;

// Noisy triangle waves with one of three periods. Each batch has its own length.
Example signals() {
  const Index length = tarn::randint(100, 400, {}).item<Index>();
  const Tensor labels = tarn::randint(0, 3, {batch});
  const Tensor cycles = tarn::arange(length) / (labels.reshape({batch, 1, 1}) * 6 + 8) + tarn::rand({batch, 1, 1});
  return {4 * tarn::abs(cycles - cycles.to(tarn::int64) - 0.5) - 1 + 0.5 * tarn::randn({batch, 1, length}), labels};
}

// A noisy octahedron, ball or cube somewhere in a volume: the points within some distance, by the norms 1, 2 and 8.
Example volumes() {
  const Tensor labels = tarn::randint(0, 3, {batch});
  const Tensor norm = tarn::index_select(tarn::tensor({1.0F, 2.0F, 8.0F}), 0, labels).reshape({batch, 1, 1, 1, 1});
  const Tensor radius = 3.5 + tarn::rand(norm.shape());
  Tensor distance = tarn::zeros({});
  for (const tarn::Shape& axis : {tarn::Shape{14, 1, 1}, tarn::Shape{14, 1}, tarn::Shape{14}}) {
    distance = distance +
               tarn::pow(tarn::abs(tarn::arange(14).reshape(axis) - 5 - 3 * tarn::rand(norm.shape())) / radius, norm);
  }
  return {(distance < 1) + 0.2 * tarn::randn(distance.shape()), labels};
}

bool learn(const char* name, nn::Layer&& model, Example (*generate)()) {
  tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.01});
  tarn::optim::CosineAnnealingLR schedule(optimizer, 150);
  for (int step = 0; step < 150; ++step) {
    const auto [inputs, labels] = generate();
    optimizer.zero_grad();
    tarn::cross_entropy(model(inputs), labels).backward();
    optimizer.step();
    schedule.step();
  }
  model.eval();
  const tarn::NoGrad no_grad;
  Index right = 0;
  for (int round = 0; round < 10; ++round) {
    const auto [inputs, labels] = generate();
    right += (model(inputs).argmax(1) == labels).sum().item<Index>();
  }
  std::cout << name << ": " << right << " of " << 10 * batch << " new generated examples are right\n";
  return right > 9 * batch;
}

}  // namespace

int main() {
  // Adaptive pooling is what lets one model take any length.
  const bool waves = learn("signals",
                           nn::Sequential{nn::Conv1d(1, 16, 25, {.stride = 2}), nn::BatchNorm1d(16), nn::ReLU(),
                                          nn::AdaptiveAvgPool1d(1), nn::Flatten(), nn::Linear(16, 3)},
                           signals);
  const bool solids =
      learn("volumes",
            nn::Sequential{nn::Conv3d(1, 8, 3), nn::ReLU(), nn::MaxPool3d(2), nn::Conv3d(8, 16, 3), nn::BatchNorm3d(16),
                           nn::ReLU(), nn::AdaptiveAvgPool3d(1), nn::Flatten(), nn::Linear(16, 3)},
            volumes);
  return waves && solids ? 0 : 1;
}
