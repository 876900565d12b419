#include <thread>

#include "training_support.hpp"

namespace {

// A run of one epoch on points whose class is their largest coordinate.
nn::FitResult short_run(nn::Layer& model, const std::filesystem::path& out = {}) {
  return nn::fit(model, largest_of_three(40), {.epochs = 1, .out = out, .quiet = true});
}

std::vector<bool> modes_of(const nn::Module& model) {
  std::vector<bool> modes;
  for (const auto& [key, module] : model.named_modules()) modes.push_back(module->is_training());
  return modes;
}

}  // namespace

TEST_CASE("A metric sees the whole set, whatever the batch size") {
  nn::Identity model;
  nn::Predictor predictor(model, nn::Checkpoint{});
  predictor.metric = {"f1", f1_score};
  const Tensor labels = tensor({0, 0, 1, 1, 1}).to(int64);
  const Tensor guesses = tensor({0, 1, 1, 1, 0}).to(int64);
  for (const Index batch_size : {1, 2, 3, 5}) {
    predictor.batch_size = batch_size;
    CHECK(predictor.score(data::TensorDataset(one_hot(labels, 2).to(float32), labels)).metric == 1);
    CHECK(predictor.score(data::TensorDataset(one_hot(guesses, 2).to(float32), labels)).metric == 4.0 / 6);
  }
}

TEST_CASE("A metric that cannot have all outputs at once must say that it is a mean") {
  struct Growing : data::Dataset {
    Index size() const override { return 3; }
    data::Example get(Index i) const override { return {ones({i + 1}), zeros({i + 1})}; }
  };
  nn::Identity model;
  nn::Predictor predictor(model, nn::Checkpoint{});
  predictor.batch_size = 1;
  predictor.metric = {"length", [](const Tensor& outputs, const Tensor&) { return outputs.sum(1); }};
  CHECK_ERROR(predictor.score(Growing()), "'length'", "(1, 2)", "`is_mean`");
  const Tensor vast = zeros({1}).expand({1 << 14, 1 << 14});
  CHECK_ERROR(predictor.score(data::TensorDataset(vast, vast)), "'length'", "2^28", "`is_mean`");
  predictor.metric.is_mean = true;
  CHECK(predictor.score(Growing()).metric == 2);
}

TEST_CASE("The loss counts each labelled pixel once, whatever the batch size") {
  manual_seed(1);
  const Tensor logits = randn({3, 2, 4}, float64);
  const Tensor labels = tensor({{0, 1, 1, 0}, {-100, -100, -100, 1}, {-100, -100, -100, -100}}).to(int64);
  nn::Identity model;
  nn::Predictor predictor(model, nn::Checkpoint{});
  predictor.batch_size = 1;
  CHECK_CLOSE(tensor(predictor.score(data::TensorDataset(logits, labels)).loss), cross_entropy(logits, labels), 1e-12);
}

TEST_CASE("A Predictor refuses pictures of another size than in training, unless it is told that any will do") {
  const TemporaryFolder folder;
  const std::string json = R"([{"type": "AdaptiveAvgPool2d", "output_size": 1}, {"type": "Flatten"},
                               {"type": "Linear", "in_features": 3, "out_features": 2}])";
  const auto model = nn::from_json(json);
  const Tensor labels = tensor({0, 1}).to(int64);
  const nn::FitResult run = nn::fit(*model, data::TensorDataset(rand({2, 3, 4, 4}), labels),
                                    {.epochs = 1, .out = folder.path, .model_json = json, .quiet = true});
  const Tensor larger = rand({2, 3, 4, 6});
  for (nn::Predictor predictor : {run.predictor, nn::Predictor(folder.path), nn::Predictor(*model, folder.path)}) {
    CHECK_ERROR(predictor(larger), "(3, 4, 4)", "(3, 4, 6)", "`any_size`");
    CHECK_ERROR(predictor.score(data::TensorDataset(larger, labels)), "(3, 4, 4)", "(3, 4, 6)");
    predictor.any_size = true;
    CHECK_SUMS(predictor(larger), (*model)(larger), 1e-5);
  }

  struct OfManySizes : data::Dataset {
    Index size() const override { return 4; }
    data::Example get(Index i) const override { return {ones({3, 2, i + 1}), tensor(i % 2)}; }
  };
  const nn::FitResult mixed =
      nn::fit(*model, OfManySizes(), {.epochs = 1, .batch_size = 1, .validation = 0.5, .quiet = true});
  CHECK_SUMS(mixed.predictor(larger), (*model)(larger), 1e-5);
}

TEST_CASE("A Predictor throws once its model has ended or was moved") {
  const auto train = [] {
    nn::Sequential model = noisy_perceptron();
    return short_run(model);
  };
  const nn::Predictor orphan = train().predictor;
  CHECK_ERROR(orphan(zeros({1, 3})), "Predictor", "has ended");
  CHECK_ERROR(orphan.score(largest_of_three(2)), "has ended");
  CHECK_ERROR(orphan.model(), "has ended");

  nn::Sequential model = noisy_perceptron();
  const nn::Predictor predictor(model, nn::Checkpoint{});
  const nn::Sequential elsewhere = std::move(model);
  CHECK_ERROR(predictor(zeros({1, 3})), "was moved");
}

TEST_CASE("A run's Predictor gives that run's answers, or throws") {
  const TemporaryFolder folder;
  nn::Sequential model = noisy_perceptron();
  const Tensor x = randn({4, 3});
  const nn::FitResult first = short_run(model, folder.path / "a");
  const Tensor of_first = first.predictor(x);
  const nn::FitResult second = short_run(model, folder.path / "b");
  CHECK_ERROR(first.predictor(x), "no longer has the weights");

  const nn::Predictor following(model, first.predictor.about());
  const nn::Predictor a(model, folder.path / "a");
  for (const nn::Predictor& alike : {a, first.predictor, following}) CHECK_SUMS(alike(x), of_first, 1e-5);
  nn::Sequential copy = model;  // It shares the weights.
  const nn::Predictor b(copy, folder.path / "b");
  CHECK_ERROR(a(x), "no longer has the weights");
  CHECK_ERROR(a.score(largest_of_three(2)), "no longer has the weights");
  for (const nn::Predictor& alike : {second.predictor, following}) CHECK_SUMS(alike(x), b(x), 1e-5);
  CHECK_FALSE(allclose(b(x), of_first));
}

TEST_CASE("A pinned model may write to its own buffers") {
  struct Counting : nn::Layer {
    Tensor calls = buffer("calls", zeros({1}));
    Tensor forward(const Tensor& x) const override { return x + calls.copy_(calls + 1); }
  } model;
  nn::Predictor predictor(model, nn::Checkpoint{});
  predictor.pin_weights();
  predictor(zeros({1, 1}));
  CHECK(predictor(zeros({1, 1})).item<float>() == 2);
}

TEST_CASE("A Predictor runs in eval mode and puts each layer's mode back, also after an error and from many threads") {
  nn::Sequential model = noisy_perceptron();
  const Tensor x = randn({4, 3});
  model.eval();
  const Tensor expected = model(x);
  for (const bool trains : {true, false}) {
    model.train(trains);
    model[1].train(!trains);
    const std::vector<bool> before = modes_of(model);
    const nn::Predictor predictor(model, nn::Checkpoint{});
    CHECK_ERROR(predictor(zeros({1, 2})), "layer 0");
    std::vector<Tensor> outputs(4);
    std::vector<std::thread> threads;
    threads.reserve(outputs.size());
    for (Tensor& output : outputs) {
      threads.emplace_back([&predictor, &x, &output] {
        for (int round = 0; round < 20; ++round) output = predictor(x);
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (const Tensor& output : outputs) CHECK_SUMS(output, expected, 1e-5);
    CHECK(modes_of(model) == before);
  }
}
