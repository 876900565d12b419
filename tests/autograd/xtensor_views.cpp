#include <tarn/xtensor.hpp>

#include "support.hpp"

TEST_CASE("an xtensor view follows the strides, shares the data and keeps it alive") {
  const auto make = [] {
    return as_xtensor<float>(arange(24, float32).reshape({2, 3, 4}).permute({2, 0, 1}).slice(0, 1, 4, 2));
  };
  auto view = make();
  const Tensor clobber = full({24}, -1);
  CHECK(view(1, 1, 2) == 23);
  CHECK(from_xtensor(view * 2).to_vector<int>() == std::vector{2, 10, 18, 26, 34, 42, 6, 14, 22, 30, 38, 46});
  CHECK(from_xtensor(view > 20).dtype() == boolean);
  CHECK(from_xtensor(as_xtensor<Index>(arange(2).expand({2, 2})) + 1).to_vector<int>() == std::vector{1, 2, 1, 2});
  CHECK(from_xtensor(xt::exp(as_xtensor<double>(tensor(0.0)))).shape().empty());
  // A transposed view has the size of its storage, which must not make xtensor take it for contiguous.
  const xt::xarray<float> copy = as_xtensor<float>(arange(6, float32).reshape({2, 3}).transpose(0, 1)) + 0;
  CHECK(copy(0, 1) == 3);
  CHECK_ERROR(as_xtensor<double>(clobber), "as_xtensor", "float32");
}

TEST_CASE("a convolution sees writes through a view of its weight") {
  const Tensor x = ones({1, 1, 2});
  const Tensor weight = ones({1, 1, 2});
  CHECK(conv1d(x, weight).item<int>() == 2);
  {
    auto view = as_xtensor<float>(weight);
    for (const int value : {5, 6}) {
      view(0, 0, 1) = static_cast<float>(value);
      CHECK(conv1d(x, weight).item<int>() == value + 1);
    }
    view(0, 0, 1) = 9;
  }
  CHECK(conv1d(x, weight).item<int>() == 10);
}
