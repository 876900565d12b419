#include <tarn/core/file.hpp>

#include "support.hpp"

namespace {

// These two are as in reference/network_cases.py.
Tensor noise(std::uint64_t seed, const Shape& shape) {
  manual_seed(seed);
  return rand(shape, float64) - 0.5;
}

Tensor digest(const Tensor& values) {
  Tensor flat = values.to(float64).flatten();
  if (flat.numel() <= 128) return flat;
  return cat({flat, zeros({(61 - flat.numel() % 61) % 61}, float64)}).reshape({-1, 61}).sum(0);
}

void check_network(const std::string& json, const TensorMap& expected, DType dtype) {
  const auto model = nn::from_json(json);
  model->to(dtype);
  std::uint64_t seed = 0;
  for (const Tensor& parameter : model->parameters()) {
    const Tensor values = noise(seed++, parameter.shape());
    parameter.detach().copy_(values.dim() == 1 ? values + 0.6
                                               : values * 4 / std::sqrt(values.numel() / values.size(0)));
  }
  const Tensor x = noise(1000, Shape(expected.at("sample shape").to_vector<Index>()).with(0, 4)).to(dtype);
  // In float32, rounding can tip a near tie in a ReLU or a maximum, which moves a gradient by much more than itself.
  const double tolerance = dtype == float64 ? 1e-9 : 1e-4;
  const double tipped = dtype == float64 ? 1e-9 : 1e-2;
  optim::SGD optimizer(model->parameters(), {.lr = 0.001, .momentum = 0.9});
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    const Tensor y = model->forward(x);
    cross_entropy(y, arange(4)).backward();
    if (step == 0) CHECK_SUMS(y, expected.at("y"), tolerance);
    for (const auto& [name, parameter] : model->named_parameters()) {
      INFO(name);
      const Tensor& right = expected.at("grad/" + name);
      if (step == 0)
        CHECK_CLOSE(digest(parameter.grad()), right, tipped, std::max(abs(right).mean().item<double>(), 1e-3));
    }
    optimizer.step();
  }
  for (const auto& [name, value] : model->state_dict()) {
    INFO(name);
    CHECK_SUMS(digest(value), expected.at("after/" + name), tolerance);
  }
  model->eval();
  const NoGrad no_grad;
  CHECK_SUMS(model->forward(x), expected.at("eval"), tolerance);
}

void train_step(const nn::Layer& model, optim::Optimizer& optimizer, const Shape& shape) {
  optimizer.zero_grad();
  cross_entropy(model(randn(shape)), randint(0, 10, {shape[0]})).backward();
  optimizer.step();
}

}  // namespace

TEST_CASE("whole networks match PyTorch") {
  const Fixture fixture("networks.safetensors");
  CHECK(fixture.metadata.size() == 6);
  for (const auto& entry : fixture.metadata) {
    on_each_level([&] {
      for (const DType dtype : {float64, float32}) {
        CAPTURE(entry.first, dtype);
        check_network(entry.second, fixture.under(entry.first + "/"), dtype);
      }
    });
  }
}

TEST_CASE("a seed gives the same bits on 1, 2 and 4 threads") {
  const Fixture fixture("networks.safetensors");
  for (const auto& entry : fixture.metadata) {
    TensorMap first;
    for (const int threads : {1, 2, 4}) {
      const Using scope(simd_level(), threads);
      manual_seed(3);
      const auto model = example_model(entry.first);
      optim::AdamW optimizer(model->parameters());
      const Shape sample = fixture[entry.first + "/sample shape"].to_vector<Index>();
      for (const Index batch : {33, 2}) train_step(*model, optimizer, sample.with(0, batch));
      model->eval();
      const NoGrad no_grad;
      TensorMap state = model->state_dict();
      state["prediction"] = model->forward(randn(sample.with(0, 1)));
      if (threads == 1) first = state;
      for (const auto& [name, value] : state) {
        CAPTURE(entry.first, threads, name);
        CHECK_CLOSE(value, first.at(name), 0);
      }
    }
  }
}

TEST_CASE("memory stays flat over 1,000 steps") {
  // With more threads, how much scratch space is in use at once is a matter of chance.
  const Using one_thread(simd_level(), 1);
  nn::Sequential model(nn::Conv2d(1, 8, 3), nn::BatchNorm2d(8), nn::ReLU(),
                       nn::FractionalMaxPool2d(2, {.output_size = 4}), nn::Flatten(), nn::Dropout(),
                       nn::Linear(128, 10));
  optim::Adam optimizer(model.parameters());
  MemoryStats settled;
  for (int step = 0; step < 1010; ++step) {
    train_step(model, optimizer, {4, 1, 9, 9});
    if (step == 9) settled = memory_stats();
  }
  CHECK(memory_stats().live_bytes == settled.live_bytes);
  CHECK(memory_stats().system_allocations == settled.system_allocations);
}
