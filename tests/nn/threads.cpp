// The promises of docs/promises.md about threads. The tsan preset runs these under ThreadSanitizer.
#include <set>
#include <thread>

#include "support.hpp"

namespace {

void in_four_threads(const std::function<void(Index)>& body) {
  std::vector<std::thread> threads;
  for (Index i = 0; i < 4; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

TEST_CASE("threads can predict with one model") {
  const Using pool(simd_level(), 3);
  for (const char* name : {"resnet8", "vgg"}) {
    const auto model = example_model(name);
    model->eval();
    const Tensor x = name == std::string("resnet8") ? randn({4, 3, 32, 32}) : randn({4, 1, 28, 28});
    std::vector<Tensor> outputs(4);
    in_four_threads([&](Index i) {  // The caches of packed weights start empty.
      for (int round = 0; round < 3; ++round) {
        std::optional<NoGrad> no_grad;
        if (i % 2 == 0) no_grad.emplace();
        outputs[i] = model->forward(x.slice(0, 0, i + 1));
      }
    });
    for (Index i = 0; i < 4; ++i) {
      std::optional<NoGrad> no_grad;
      if (i % 2 == 0) no_grad.emplace();
      CHECK_CLOSE(outputs[i], model->forward(x.slice(0, 0, i + 1)), 0);
    }
  }
}

TEST_CASE("threads can copy one layer, and change their copies") {
  const nn::Linear pattern(1, 1, {.bias = false});
  std::vector<Index> listed(4);
  in_four_threads([&](Index i) {
    for (int round = 0; round < 200; ++round) {
      nn::Linear copy = pattern;
      copy.bias = full({1}, i);
      listed[i] += copy.named_tensors().back().second.item<Index>();
    }
  });
  CHECK(listed == std::vector<Index>{0, 200, 400, 600});
  CHECK(pattern.parameters().size() == 1);
}

TEST_CASE("threads can predict with one compiled model") {
  const Using pool(simd_level(), 3);
  const auto model = example_model("resnet8");
  model->eval();
  const auto fast = nn::compile(*model);
  const Tensor x = randn({4, 3, 16, 16});
  const auto input_of = [&](Index i) { return x.slice(0, 0, i % 2 == 0 ? 1 : 4) * (i + 1); };
  for (int change = 0; change < 2; ++change) {  // First they all plan, and then they all find new weights.
    std::vector<Tensor> outputs(4);
    in_four_threads([&](Index i) {
      const NoGrad no_grad;
      for (int round = 0; round < 4; ++round) outputs[i] = fast(input_of(i));
    });
    const NoGrad no_grad;
    for (Index i = 0; i < 4; ++i) CHECK_SUMS(outputs[i], model->forward(input_of(i)), 1e-4);
    CHECK(fast.why_eager().empty());
    model->parameters()[0] *= 2;
  }
}

TEST_CASE("threads that train models of their own on shared data get what each gets alone") {
  const Using pool(simd_level(), 3);
  const auto examples = std::make_shared<data::TensorDataset>(randn({24, 1, 28, 28}), randint(0, 10, {24}));
  const auto trained = [&](Index i) {
    const RandomScope own({.seed = static_cast<std::uint64_t>(i)});
    const auto model = example_model("poolnet");  // Its fractional pooling draws in each step.
    optim::SGD optimizer(model->parameters(), {.lr = 0.01, .momentum = 0.9});
    const Profile profile;
    data::Loader loader(examples,
                        {.batch_size = 8, .shuffle = true, .seed = static_cast<std::uint64_t>(i), .flip = true});
    for (const data::Example& batch : loader) {
      optimizer.zero_grad();
      cross_entropy(model->forward(batch.input), batch.target).backward();
      optimizer.step();
    }
    return model->state_dict();
  };
  std::vector<TensorMap> results(4);
  in_four_threads([&](Index i) { results[i] = trained(i); });
  for (Index i = 0; i < 4; ++i) {
    for (const auto& [name, value] : trained(i)) CHECK_CLOSE(results[i].at(name), value, 0);
  }
}

TEST_CASE("a RandomScope draws what its seed gives, and leaves the process's stream alone") {
  manual_seed(7);
  const Tensor expected = rand({5});
  const RandomState before = random_state();
  {
    const RandomScope own({.seed = 7});
    CHECK_CLOSE(rand({5}), expected, 0);
    manual_seed(8);
  }
  CHECK((random_state().seed == before.seed && random_state().position == before.position));
}

TEST_CASE("threads that share the random stream each draw numbers of their own, while others build models") {
  std::vector<std::vector<double>> drawn(4);
  in_four_threads([&](Index i) {
    for (int round = 0; round < 100; ++round) {
      drawn[i].push_back(rand({1}, float64).item<double>());
      example_model("lenet");
    }
  });
  std::set<double> all;
  for (const auto& numbers : drawn) all.insert(numbers.begin(), numbers.end());
  CHECK(all.size() == 400);
}
