#include "support.hpp"

namespace {

bool shares(const Tensor& a, const Tensor& b) { return a.array().storage() == b.array().storage(); }

}  // namespace

TEST_CASE("views share their data") {
  const Tensor x = arange(24).reshape({2, 3, 4});
  CHECK(x.permute({2, 0, 1}).strides() == Shape{1, 12, 4});
  CHECK(x.slice(2, 1, 100, 2).slice(1, -1, 3).to_vector<int>() == std::vector{9, 11, 21, 23});
  CHECK(x.slice(1, 2, 1).shape() == Shape{2, 0, 4});
  CHECK(x.slice(2, 0, 1).expand({5, -1, 3, 7}).strides() == Shape{0, 12, 4, 0});
  CHECK(shares(x, x.permute({2, 0, 1}).reshape({2, 2, 6})));
  CHECK(!shares(x, x.permute({2, 0, 1}).reshape({8, 3})));
  CHECK(!shares(x, x.clone()));
  x.slice(0, 1, 2).copy_(0);
  CHECK(x.sum().item<int>() == 66);
}

TEST_CASE("any view reshapes, copies and converts in logical order") {
  Dice dice{{1}};
  on_each_level([&] {
    for (int round = 0; round < 150; ++round) {
      Shape shape;
      for (Index rank = dice.between(1, 4); rank > 0; --rank) shape.push_back(dice.pick({1, 2, 3, 4, 5, 9, 18}));
      Tensor x = arange(shape.numel(), dice.pick({float32, float64, int64})).reshape(shape);
      x = x.transpose(dice.between(0, x.dim() - 1), -1).slice(0, 0, 100, dice.between(1, 2));
      // Each element is its own offset, so the strides say what to expect.
      std::vector<Index> expected{0};
      for (int axis = 0; axis < x.dim(); ++axis) {
        std::vector<Index> longer;
        for (const Index start : expected) {
          for (Index i = 0; i < x.size(axis); ++i) longer.push_back(start + i * x.strides()[axis]);
        }
        expected = longer;
      }
      CAPTURE(x.shape(), x.strides());
      CHECK((x.contiguous().to_vector<Index>() == expected));
      CHECK((x.channels_last().to_vector<Index>() == expected));
      CHECK((x.reshape({x.numel() % 2 == 0 ? 2 : 1, -1, x.size(-1) % 3 == 0 ? 3 : 1}).to_vector<Index>() == expected));
    }
  });
}

TEST_CASE("dtypes convert and promote as in PyTorch") {
  CHECK(tensor({-1.5, 0.0, 300.7}).to(int64).to_vector<int>() == std::vector{-1, 0, 300});
  CHECK(tensor({-1.5, 0.0, 300.7}).to(uint8).to_vector<int>() == std::vector{255, 0, 44});
  CHECK(tensor({0.1, 0.0}).to(boolean).to_vector<bool>() == std::vector{true, false});
  CHECK((ones({2}) + ones({2}, float64)).dtype() == float64);
  CHECK((ones({2}) + ones({}, float64)).dtype() == float32);
  CHECK((ones({}) * 0.1).dtype() == float32);
  CHECK((ones({2}, uint8) * 2).dtype() == uint8);
  CHECK((ones({2}, int64) * 0.5).dtype() == float32);
  CHECK((ones({2}, boolean) + 1).dtype() == int64);
  CHECK((arange(3) / 2).to_vector<float>() == std::vector{0.0F, 0.5F, 1.0F});
  CHECK((full({1}, 200, uint8) + full({1}, 100, uint8)).item<int>() == 44);
  CHECK(full({3}, 200, uint8).sum().item<int>() == 600);
  CHECK((tensor({1, 2, 3}) >= 2).to_vector<bool>() == std::vector{false, true, true});
}

TEST_CASE("bad shapes are refused") {
  const Tensor x = zeros({2, 3});
  CHECK_ERROR(zeros({2, -1}), "negative", "(2, -1)");
  CHECK_ERROR(zeros({Index{1} << 40, Index{1} << 40}), "overflows");
  CHECK_ERROR(zeros({Index{1} << 50}), "allocate", "memory");
  CHECK_ERROR(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), "rank is limited to 8");
  CHECK_ERROR(x.reshape({4, -1}), "reshape", "(2, 3)", "(4, -1)");
  CHECK_ERROR(x.reshape({-1, -1}), "reshape", "only one");
  CHECK_ERROR(x.permute({0, 0}), "permute", "(0, 0)");
  CHECK_ERROR(x.expand({4, 3}), "expand", "(4, 3)");
  CHECK_ERROR(x.slice(0, 0, 1, 0), "slice", "step");
  CHECK_ERROR(x.size(2), "axis 2", "(2, 3)");
  CHECK_ERROR(x.sum({0, -2}), "sum", "twice");
  CHECK_ERROR(x + zeros({4}), "add", "(2, 3)", "(4)");
  CHECK_ERROR(x.item<float>(), "item", "(2, 3)");
  CHECK_ERROR(zeros({1}).expand({3}).copy_(x.sum(0)), "repeats");
  CHECK_ERROR(arange(3) += 0.5, "add_", "int64");
  CHECK_ERROR(from_vector(std::vector{1, 2, 3}, {2, 2}), "from_vector", "3 values");
  CHECK_ERROR(tensor({{1, 2}, {3}}), "tensor", "one length");
  CHECK_ERROR(Tensor().shape(), "undefined");
}

TEST_CASE("a change in place may read what it overwrites") {
  const Tensor x = arange(4, float32).reshape({2, 2});
  x += x.transpose(0, 1);
  CHECK(x.to_vector<int>() == std::vector{0, 3, 3, 6});
}

TEST_CASE("random numbers are seeded and have the right distributions") {
  manual_seed(0);
  CHECK(random_state().next() == 0xE220A8397B1DCDAFU);  // SplitMix64's first number for seed 0.
  const Tensor normal = randn({200'000});
  CHECK(std::abs(normal.mean().item<double>()) < 0.01);
  CHECK(std::abs((normal * normal).mean().item<double>() - 1) < 0.01);
  CHECK(std::abs((normal > 2).sum().item<double>() / 200'000 - 0.02275) < 0.001);
  const Tensor uniform = rand({200'000});
  CHECK(((uniform >= 0) * (uniform < 1)).sum().item<int>() == 200'000);
  CHECK(std::abs(uniform.mean().item<double>() - 0.5) < 0.003);
  const Using one_thread(simd_level(), 1);
  manual_seed(0);
  CHECK_CLOSE(randn({200'000}), normal, 0);
}

TEST_CASE("tensors print like NumPy's") {
  CHECK(text(tensor({{1.5F, 2.0F}, {3.0F, -4.25F}})) == "[[ 1.5 ,  2.  ],\n [ 3.  , -4.25]]");
  CHECK(text(tensor({1, 20}).to(uint8)) == "[ 1, 20]");
  CHECK(text(arange(5000)) == "[   0,    1,    2, ..., 4997, 4998, 4999]");
  CHECK(text(arange(6).slice(0, 1, 6, 2)) == "[1, 3, 5]");
  CHECK(text(tensor(2.5)) == "2.5");
  CHECK(text(zeros({0, 3})) == "[]");
}

TEST_CASE("a number widens no 0-d tensor, and is not rounded on its way into one") {
  const Tensor byte = tensor(200).to(uint8);
  CHECK((byte + 100).dtype() == uint8);
  CHECK((byte + 100).item<int>() == 44);
  CHECK_CLOSE(byte / 400, tensor(0.5), 0);
  CHECK(zeros({1}, int64).copy_(16777217.0).item<Index>() == 16777217);
}

TEST_CASE("a shape checks the positions that it is cut at") {
  const Shape shape{2, 3, 4};
  CHECK(shape.without(-1) == Shape{2, 3});
  CHECK_ERROR(shape.without(3), "no entry 3", "(2, 3, 4)");
  CHECK_ERROR(shape.with(-1, 5), "from 0 to 3", "-1");
  CHECK_ERROR(shape.sub(2, 1), "Shape::sub", "(2, 3, 4)");
}
