#include <cfenv>
#include <thread>

#include "support.hpp"

namespace {

std::vector<Index> one_epoch(data::Loader& loader) {
  std::vector<Tensor> seen;
  for (const auto& [input, target] : loader) {
    CHECK_CLOSE(input, target.unsqueeze(1) * 2, 0);
    seen.push_back(target);
  }
  return cat(seen).to_vector<Index>();
}

}  // namespace

TEST_CASE("a loader gives each example once, in an order set by the seed and the epoch") {
  const data::TensorDataset examples((arange(50) * 2).to(uint8).unsqueeze(1), arange(50));
  const std::vector<Index> all = arange(50).to_vector<Index>();
  data::Loader plain(examples, {.batch_size = 8});
  CHECK(plain.size() == 7);
  CHECK(plain.batch(6).input.dtype() == float32);
  CHECK(one_epoch(plain) == all);
  CHECK(data::Loader(examples, {.batch_size = 8, .drop_last = true}).size() == 6);

  data::Loader shuffled(examples, {.batch_size = 8, .shuffle = true, .seed = 1});
  const std::vector<Index> first = one_epoch(shuffled);
  const std::vector<Index> second = one_epoch(shuffled);
  CHECK(std::is_permutation(first.begin(), first.end(), all.begin(), all.end()));
  CHECK(first != second);
  shuffled.set_epoch(1);
  CHECK(one_epoch(shuffled) == second);
  data::Loader other(examples, {.batch_size = 8, .shuffle = true, .seed = 2});
  CHECK(one_epoch(other) != first);

  CHECK_ERROR(data::Loader(examples, {.batch_size = 0}), "Loader", "batch_size");
  CHECK_ERROR(data::TensorDataset(zeros({3, 2}), arange(4)), "TensorDataset", "(3, 2)", "(4)");
}

TEST_CASE("normalisation is measured and applied by channel") {
  const data::TensorDataset examples(tensor({{{0, 0}, {7, 7}}, {{4, 4}, {7, 7}}}).to(uint8));
  const auto normalization = data::Normalization::of(examples);
  CHECK(normalization.mean == std::vector{2.0, 7.0});
  CHECK(normalization.std == std::vector{2.0, 1.0});
  CHECK_CLOSE(data::Loader(examples, {.normalization = normalization}).batch(0).input,
              tensor({{{-1, -1}, {0, 0}}, {{1, 1}, {0, 0}}}), 0);
  CHECK_ERROR(normalization(zeros({1, 3, 2})), "Normalization", "(1, 3, 2)");
}

TEST_CASE("a dataset's own random numbers depend on the loader's seed and epoch alone") {
  struct Noise : data::Dataset {
    Index size() const override { return 200; }
    data::Example get(Index) const override { return {randn({4}), {}}; }
  };
  data::Loader loader(Noise(), {.batch_size = 200});
  const Tensor first = loader.batch(0).input;
  CHECK_CLOSE(loader.batch(0).input, first, 0);
  CHECK(!allclose(first[0], first[1]));
  loader.set_epoch(1);
  CHECK(!allclose(loader.batch(0).input, first));
}

TEST_CASE("a loader without a seed follows manual_seed") {
  const data::TensorDataset examples((arange(50) * 2).to(uint8).unsqueeze(1), arange(50));
  const auto order = [&](std::uint64_t global, const data::LoaderOptions& options) {
    manual_seed(global);
    data::Loader loader(examples, options);
    return one_epoch(loader);
  };
  CHECK(order(1, {.shuffle = true}) != order(2, {.shuffle = true}));
  CHECK(order(0, {.shuffle = true}) == order(2, {.shuffle = true, .seed = 0}));
}

TEST_CASE("writing to an example leaves the dataset") {
  const data::TensorDataset examples(zeros({2, 3}), zeros({2}));
  examples.get(1).input += 1;
  examples.get(1).target += 1;
  CHECK((examples.get(1).input + examples.get(1).target).sum().item<float>() == 0);
}

TEST_CASE("the caller's modes reach every thread of a loader") {
  struct Modes : data::Dataset {
    Index size() const override { return 64; }
    data::Example get(Index) const override {
      std::this_thread::sleep_for(std::chrono::microseconds(200));  // So that the workers get a share.
      return {tensor({grad_enabled(), std::fegetround() != FE_UPWARD}), {}};
    }
  };
  const Using threads(simd_level(), 4);
  const data::Loader loader{Modes()};
  CHECK(loader.batch(0).input.sum().item<int>() == 128);
  const NoGrad no_grad;
  std::fesetround(FE_UPWARD);
  const Tensor seen = loader.batch(0).input;
  std::fesetround(FE_TONEAREST);
  CHECK(seen.sum().item<int>() == 0);
}

TEST_CASE("each new loader without a seed has another order") {
  const data::TensorDataset examples((arange(50) * 2).to(uint8).unsqueeze(1), arange(50));
  const auto two_epochs = [&] {
    manual_seed(3);
    std::vector<std::vector<Index>> orders;
    for (int epoch = 0; epoch < 2; ++epoch) {
      data::Loader loader(examples, {.shuffle = true});
      orders.push_back(one_epoch(loader));
    }
    return orders;
  };
  const auto orders = two_epochs();
  CHECK(orders[0] != orders[1]);
  CHECK(two_epochs() == orders);
}

TEST_CASE("a loop over a loader keeps its epoch and its data") {
  const data::TensorDataset examples((arange(50) * 2).to(uint8).unsqueeze(1), arange(50));
  data::Loader loader(examples, {.batch_size = 10, .shuffle = true});
  std::vector<Tensor> seen;
  for (const data::Example& batch : loader) {
    seen.push_back(batch.target);
    one_epoch(loader);
  }
  CHECK_CLOSE(sort(cat(seen)).values, arange(50), 0);
  const data::Loader::Iterator first = data::Loader(examples, {.batch_size = 3}).begin();
  CHECK_CLOSE((*first).target, arange(3), 0);
}

TEST_CASE("a loader does not cut a dataset down to its base class") {
  struct Doubled : data::TensorDataset {
    using TensorDataset::TensorDataset;
    data::Example get(Index i) const override { return {TensorDataset::get(i).input * 2, {}}; }
  };
  const Doubled doubled(ones({1, 1}));
  CHECK(data::Loader(doubled).batch(0).input.item<float>() == 2);
  CHECK_ERROR(data::Loader(static_cast<const data::TensorDataset&>(doubled)), "Loader", "base class");
}

TEST_CASE("a batch that a dataset has at hand is that of its examples, unless a derived class gives others") {
  const std::vector<Index> positions{4, 0, 4, 2};
  for (const Tensor& images : in_each_layout(rand({6, 3, 4, 5}))) {
    const auto whole = std::make_shared<data::TensorDataset>(TensorList{images, images * 2}, arange(6));
    const data::Subset reversed(whole, {5, 4, 3, 2, 1, 0});
    const data::Example batch = reversed.known_batch(positions);
    CHECK(batch.target.to_vector<Index>() == std::vector<Index>{1, 5, 1, 3});
    CHECK_CLOSE(batch.input, index_select(images, 0, batch.target), 0);
    CHECK_CLOSE(batch.inputs()[1], 2 * batch.input, 0);
    const Tensor one = whole->get(0).input;
    CHECK(batch.input.strides() == stack({one, one, one, one}).strides());
    CHECK_ERROR(whole->known_batch({6}), "TensorDataset", "no example 6");
    CHECK_ERROR(reversed.known_batch({-1}), "Subset", "no example -1");
  }

  struct Doubled : data::TensorDataset {
    using TensorDataset::TensorDataset;
    data::Example get(Index i) const override { return {TensorDataset::get(i).input * 2, {}}; }
  };
  struct Negated : data::Subset {
    using Subset::Subset;
    data::Example get(Index i) const override { return {-Subset::get(i).input, {}}; }
  };
  const Tensor rows = rand({3, 2});
  const std::vector<Index> all{0, 1, 2};
  CHECK_CLOSE(data::Loader(data::Subset(std::make_shared<Doubled>(rows), all)).batch(0).input, rows * 2, 0);
  CHECK_CLOSE(data::Loader(Negated(std::make_shared<data::TensorDataset>(rows), all)).batch(0).input, -rows, 0);
}

TEST_CASE("With buckets, each example comes once, and only with those of its own bucket") {
  const Tensor numbers = arange(23), buckets = (numbers > 4).to(int64) + (numbers > 20);
  const data::TensorDataset examples(numbers, buckets);
  data::Loader loader(examples, {.batch_size = 4, .shuffle = true, .seed = 1, .buckets = buckets});
  CHECK(loader.size() == 2 + 4 + 1);
  for (int epoch = 0; epoch < 3; ++epoch) {
    std::vector<Tensor> seen;
    for (const auto& [batch, of_batch] : loader) {
      CHECK(of_batch.min().item<int>() == of_batch.max().item<int>());
      seen.push_back(batch);
    }
    CHECK_CLOSE(sort(cat(seen)).values, numbers, 0);
  }
  CHECK(data::Loader(examples, {.batch_size = 4, .drop_last = true, .buckets = buckets}).size() == 1 + 4);
  CHECK_ERROR(data::Loader(examples, {.buckets = zeros({3})}), "a bucket for each of the 23");
}
