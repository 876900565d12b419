// Each SIMD level against the scalar one, on seeded random shapes.
#include "support.hpp"

namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

// The value, and the gradient of each input.
std::vector<Tensor> evaluate(const Function& f, std::vector<Tensor> inputs) {
  for (Tensor& input : inputs) input = input.detach().requires_grad_();
  std::vector<Tensor> results{f(inputs)};
  manual_seed(5);
  results[0].backward(randn(results[0].shape(), results[0].dtype()));
  for (const Tensor& input : inputs) results.push_back(input.grad());
  return results;
}

void check_levels(const Function& f, const std::vector<Tensor>& inputs, double float_tolerance = 2e-5) {
  const Using scalar("scalar", 1);
  const std::vector<Tensor> expected = evaluate(f, inputs);
  for (const std::string& level : simd_levels()) {
    if (level == "scalar" && simd_levels().size() > 1) continue;
    const Using one(level, 1);
    const std::vector<Tensor> got = evaluate(f, inputs);
    const Using three(level, 3);
    const std::vector<Tensor> threaded = evaluate(f, inputs);
    for (std::size_t i = 0; i < got.size(); ++i) {
      CAPTURE(level, i);
      CHECK_CLOSE(got[i], expected[i], inputs[0].dtype() == float32 ? float_tolerance : 1e-12, 1);
      CHECK_CLOSE(threaded[i], got[i], 0);
    }
  }
}

Tensor random_input(Dice& dice, const Shape& shape, DType dtype) {
  manual_seed(dice.stream.next());
  return in_each_layout(randn(shape, dtype))[dice.between(0, 2)];
}

}  // namespace

TEST_CASE("elementwise ops and reductions agree across levels") {
  Dice dice{{2}};
  for (int round = 0; round < 60; ++round) {
    const Shape shape{dice.pick({1, 3, 150}), dice.pick({1, 4, 7, 17}), dice.pick({1, 3, 8, 33, 70})};
    Shape other = shape;
    for (Index& size : other) size = dice.one_in(3) ? 1 : size;
    const DType dtype = dice.pick({float32, float64});
    const std::vector inputs{random_input(dice, shape, dtype), random_input(dice, other, dtype)};
    const Index axis = dice.between(0, 2);
    CAPTURE(shape, other, axis);
    check_levels(
        [](const auto& in) { return relu(in[0] * in[1] - in[1]) / (exp(-in[1]) + 1) + log(sqrt(abs(in[0]) + 1)); },
        inputs);
    check_levels([&](const auto& in) { return (in[0] + in[1]).sum(axis) + in[0].mean({0, 2}).sum(); }, inputs);
    check_levels([&](const auto& in) { return softmax(in[0], axis) + log_softmax(in[1], axis); }, inputs);
  }
}

TEST_CASE("elementwise ops treat special values as the C library does") {
  const std::vector<double> special{0, -0.0, 1, -1, 1e-30, 1e30, -1e30, 80, -80, inf, -inf, not_a_number};
  const auto expect = [&](Tensor (*op)(const Tensor&), double (*formula)(double)) {
    for (const DType dtype : {float32, float64}) {
      for (const double value : special) {
        CAPTURE(value);
        CHECK_CLOSE(op(full({19}, value, dtype)), full({19}, formula(value), dtype), 1e-6);
      }
    }
  };
  on_each_level([&] {
    expect(tarn::exp, std::exp);
    expect(tarn::log, std::log);
    expect(tarn::sqrt, std::sqrt);
    expect(tarn::relu, [](double v) { return v < 0 ? 0 : v; });
  });
}

TEST_CASE("division and square roots are correctly rounded") {
  manual_seed(0);
  const Tensor a = exp(randn({500}) * 20);
  const Tensor b = cat({exp(randn({498}) * 10), tensor({3e38F, 1e-40F})});
  std::vector<float> quotients = a.to_vector<float>();
  std::vector<float> roots = b.to_vector<float>();
  for (std::size_t i = 0; i < roots.size(); ++i) quotients[i] /= roots[i], roots[i] = std::sqrt(roots[i]);
  on_each_level([&] {
    CHECK_CLOSE(a / b, from_vector(quotients, {500}), 0);
    CHECK_CLOSE(sqrt(b), from_vector(roots, {500}), 0);
  });
}

TEST_CASE("long sums stay accurate") {
  on_each_level([] {
    CHECK_CLOSE(full({3'000'000}, 0.1).mean(), tensor(0.1), 2e-6);
    CHECK_CLOSE(full({500'000, 3}, 0.1).mean(0), full({3}, 0.1), 3e-6);
  });
}

TEST_CASE("matmul agrees across levels") {
  Dice dice{{3}};
  for (int round = 0; round < 100; ++round) {
    const Index m = dice.pick({1, 2, 5, 7, 13, 64, 200});
    const Index k = dice.pick({0, 1, 9, 33, 300});
    const Index n = dice.pick({1, 7, 10, 16, 20, 44, 70});
    const DType dtype = dice.pick({float32, float64});
    const auto matrix = [&](Index rows, Index columns) {
      return dice.one_in(2) ? random_input(dice, {rows, columns}, dtype)
                            : random_input(dice, {columns, rows}, dtype).transpose(0, 1);
    };
    CAPTURE(m, k, n);
    check_levels([](const auto& in) { return linear(in[0], in[1], in[2]); },
                 {matrix(m, k), matrix(n, k), random_input(dice, {n}, dtype)});
  }
}

TEST_CASE("batch norm agrees across levels, and with its formula when the mean is large") {
  Dice dice{{6}};
  for (int round = 0; round < 40; ++round) {
    const Index channels = dice.pick({1, 3, 8, 20, 33, 70});
    const DType dtype = dice.pick({float32, float64});
    const Shape shape{dice.between(3, 9), channels, dice.between(2, 90)};
    CAPTURE(shape);
    check_levels([](const auto& in) { return batch_norm(in[0], {}, {}, in[1], in[2], {.training = true}); },
                 {random_input(dice, shape, dtype), random_input(dice, {channels}, dtype),
                  random_input(dice, {channels}, dtype)});
  }
  const Tensor x = randn({500, 5, 9}) + 1000;
  const Tensor centred = x.to(float64) - x.to(float64).mean({0, 2}, true);
  const Tensor expected = centred / sqrt((centred * centred).mean({0, 2}, true) + 1e-5);
  on_each_level([&] { CHECK_SUMS(batch_norm(x, {}, {}, {}, {}, {.training = true}), expected, 1e-4); });
}

TEST_CASE("packed weights follow changes to the weight") {
  const Tensor x = ones({1, 2, 3, 3});
  const Tensor weight = ones({1, 2, 3, 3});
  CHECK(conv2d(x, weight).item<float>() == 18);
  weight.slice(1, 0, 1) *= 3;
  CHECK(conv2d(x, weight).item<float>() == 36);
  CHECK(conv2d(x.slice(1, 0, 1), weight.slice(1, 0, 1)).item<float>() == 27);
  CHECK(conv2d(x.slice(1, 0, 1), weight.slice(1, 1, 2)).item<float>() == 9);
}
