// Data, `fit` and the Predictor for models with several inputs, outputs or targets.
#include <csignal>

#include "training_support.hpp"

namespace {

// Two inputs and two outputs: logits, and a number.
struct TwoWay : nn::Module {
  nn::Sequential& tower = add("tower", nn::Sequential(nn::Linear(3, 8), nn::BatchNorm1d(8), nn::ReLU()));
  nn::Linear& classifier = add("classifier", nn::Linear(8, 3));
  nn::Linear& regressor = add("regressor", nn::Linear(8, 1));

  std::pair<Tensor, Tensor> forward(const Tensor& a, const Tensor& b) const {
    const Tensor features = tower(a) - 2 * tower(b);
    return {classifier(features), regressor(features).squeeze(1)};
  }
};

Tensor two_way_loss(const TensorList& outputs, const TensorList& targets) {
  return cross_entropy(outputs[0], targets[0]) + 0.5 * mse_loss(outputs[1], targets[1]);
}

Tensor second_error(const TensorList& outputs, const TensorList& targets) { return abs(outputs[1] - targets[1]); }

struct TwoWayData {
  explicit TwoWayData(Index count) : a(randn({count, 3})), b(randn({count, 3}) * 2 + 1) {}

  Tensor a, b;
  Tensor labels = (a - b).argmax(1), sums = (a + b).sum(1);
  data::TensorDataset examples{{a, b}, {labels, sums}};
};

struct WithAuxiliary : nn::Module {
  nn::Linear& body = add("body", nn::Linear(3, 4));
  nn::Linear& head = add("head", nn::Linear(4, 3));
  nn::Linear& auxiliary = add("auxiliary", nn::Linear(4, 3));

  std::tuple<Tensor, Tensor> forward(const Tensor& x) const {
    const Tensor features = tanh(body(x));
    return {head(features), is_training() ? auxiliary(features) : Tensor()};
  }
};

Tensor auxiliary_loss(const TensorList& outputs, const Tensor& labels) {
  const Tensor of_head = cross_entropy(outputs[0], labels);
  return outputs.size() == 1 ? of_head : of_head + 0.4 * cross_entropy(outputs[1], labels);
}

struct PairClassifier : nn::Module {
  nn::Linear& tower = add("tower", nn::Linear(3, 3));

  Tensor forward(const Tensor& a, const Tensor& b) const { return tower(a) - tower(b); }
};

}  // namespace

TEST_CASE("A loader stacks each input and each target, and keeps them together") {
  const Tensor n = arange(10);
  data::Loader loader(data::TensorDataset({n.to(uint8), n * 2, n * 3}, {n * 4, n * 5}),
                      {.batch_size = 4, .shuffle = true});
  for (const data::Example& batch : loader) {
    REQUIRE((batch.inputs().size() == 3 && batch.targets().size() == 2));
    CHECK(batch.input.dtype() == float32);
    CHECK(batch.inputs()[1].dtype() == int64);
    CHECK_CLOSE(stack({batch.inputs()[1], batch.inputs()[2], batch.target, batch.targets()[1]}),
                tensor({{2}, {3}, {4}, {5}}) * batch.input, 0);
  }
  const auto unpack = [&] {
    const auto [input, target] = loader.batch(0);
    return input + target;
  };
  CHECK_ERROR(unpack(), "would leave out", "inputs()");
  CHECK_ERROR(loader.batch(0).targets()[2], "no tensor [2]", "list of 2");
  CHECK_ERROR(data::TensorDataset({n, arange(9)}, n), "(10)", "(9)");
  CHECK_ERROR(data::labels_of(data::TensorDataset(n, {n, n})), "one integer");

  struct Uneven : data::Dataset {
    Index size() const override { return 2; }
    data::Example get(Index i) const override {
      return i == 0 ? data::Example{ones({3}), ones({3})} : data::Example::of({ones({3}), ones({3})}, ones({3}));
    }
  };
  CHECK_ERROR(data::Loader(Uneven()).batch(0), "has 1 inputs, and another 2");
  nn::Linear model(3, 3);
  CHECK_ERROR(nn::fit(model, Uneven()), "example 2 has 2 inputs");
}

TEST_CASE("One normalisation is measured on all inputs and applied to each, if they are alike") {
  const data::TensorDataset pairs({full({2, 1, 2}, 1, uint8), full({2, 1, 2}, 5, uint8)}, {});
  const auto normalization = data::Normalization::of(pairs);
  CHECK(normalization == data::Normalization{{3}, {2}});
  CHECK_CLOSE(cat(data::Loader(pairs, {.batch_size = 1, .normalization = normalization}).batch(0).inputs()),
              tensor({{{-1, -1}}, {{1, 1}}}), 0);
  for (const Tensor& other : {ones({2, 1, 2}) > 0, ones({2, 1}, uint8), ones({2, 3, 2}, uint8)}) {
    const data::TensorDataset unlike({ones({2, 1, 2}, uint8), other}, {});
    CHECK_ERROR(data::Normalization::of(unlike), "not alike");
    CHECK_ERROR(data::Loader(unlike, {.normalization = normalization}).batch(0), "not alike");
  }
}

TEST_CASE("An augmentation treats each target by its shape, and refuses several inputs") {
  manual_seed(1);
  const Tensor images = rand({8, 1, 5, 5});
  const data::Augmentation shift{.shift = 2, .flip = true};
  const data::Example moved = shift(data::Example::of(images, {arange(8), images}));
  CHECK_FALSE(allclose(moved.input, images));
  CHECK_CLOSE(moved.target, arange(8), 0);
  CHECK_CLOSE(moved.targets()[1], moved.input, 0);
  const data::Example mixed = data::Augmentation{.mixup = 1}(data::Example::of(images, {images * 2, images * 3}));
  CHECK_SUMS(mixed.targets()[1], mixed.input * 3, 1e-5);
  CHECK_ERROR(shift(data::Example::of(images, {arange(8), rand({8, 2})})), "coordinates");
  CHECK_ERROR(shift(data::Example::of({images, images}, arange(8))), "several inputs", "transform");
}

TEST_CASE("fit with two inputs, outputs and targets makes the steps of a loop written by hand") {
  for (const bool compiles : {false, true}) {
    manual_seed(2);
    const TwoWayData d(30), held(10);
    TwoWay fitted, by_hand;
    by_hand.load_state_dict(fitted.state_dict());
    optim::SGD given(fitted.parameters(), {.lr = 0.05}), optimizer(by_hand.parameters(), {.lr = 0.05});
    const nn::FitResult result = nn::fit(fitted, d.examples,
                                         {.epochs = 8,
                                          .batch_size = 30,
                                          .validation_data = &held.examples,
                                          .normalization = {{1}, {2}},
                                          .loss = two_way_loss,
                                          .metric = {"error", second_error, false},
                                          .optimizer = &given,
                                          .quiet = true,
                                          .compile = compiles});
    REQUIRE(result.history.size() == 8);
    for (const nn::Metrics& epoch : result.history) {
      by_hand.train();
      optimizer.zero_grad();
      const auto [logits, sums] = by_hand.forward((d.a - 1) / 2, (d.b - 1) / 2);
      const Tensor loss = cross_entropy(logits, d.labels) + 0.5 * mse_loss(sums, d.sums);
      CHECK_SUMS(tensor(epoch.at("train_loss")), loss, 1e-4);
      CHECK_SUMS(tensor(epoch.at("train_error")), l1_loss(sums, d.sums), 1e-4);
      loss.backward();
      optimizer.step();
      by_hand.eval();
      const Tensor held_sums = by_hand.forward((held.a - 1) / 2, (held.b - 1) / 2).second;
      CHECK_SUMS(tensor(epoch.at("validation_error")), l1_loss(held_sums, held.sums), 1e-4);
    }
    const TensorList predicted = result.predictor.run({held.a, held.b});
    const auto [logits, sums] = by_hand.forward((held.a - 1) / 2, (held.b - 1) / 2);
    CHECK_SUMS(predicted[0], logits, 1e-4);
    CHECK_SUMS(predicted[1], sums, 1e-4);
  }
}

TEST_CASE("An auxiliary head is trained, but only the loss sees its output") {
  manual_seed(3);
  const Tensor points = randn({30, 3});
  const Tensor labels = points.argmax(1);
  const data::TensorDataset examples(points, labels);
  WithAuxiliary fitted, by_hand;
  by_hand.load_state_dict(fitted.state_dict());
  optim::SGD given(fitted.parameters(), {.lr = 0.2}), optimizer(by_hand.parameters(), {.lr = 0.2});
  const TemporaryFolder folder;
  const nn::FitResult result = nn::fit(fitted, examples,
                                       {.epochs = 5,
                                        .batch_size = 30,
                                        .test_data = &examples,
                                        .loss = auxiliary_loss,
                                        .optimizer = &given,
                                        .out = folder.path,
                                        .quiet = true});
  for (const nn::Metrics& epoch : result.history) {
    optimizer.zero_grad();
    const auto [logits, early] = by_hand.forward(points);
    CHECK_SUMS(tensor(epoch.at("train_accuracy")), (logits.argmax(1) == labels).to(float64).mean(), 1e-9);
    (cross_entropy(logits, labels) + 0.4 * cross_entropy(early, labels)).backward();
    optimizer.step();
  }
  check_same_weights(fitted.state_dict(), by_hand.state_dict(), 1e-5);
  const Tensor logits = std::get<0>(by_hand.forward(points));
  CHECK_SUMS(result.predictor(points), logits, 1e-5);
  CHECK_SUMS(tensor(result.test.value_or(nn::Scores()).loss), cross_entropy(logits, labels), 1e-5);
  CHECK(mentions(contents(folder.path / "report.html"), "Confusion matrix"));

  CHECK_NOTHROW(
      nn::fit(fitted, examples, {.epochs = 1, .loss = auxiliary_loss, .metric = {"f1", f1_score}, .quiet = true}));
  CHECK_ERROR(nn::fit(fitted, examples, {.quiet = true}), "default loss", "gives 2");
  const auto expects_both = [](const TensorList& outputs, const Tensor& y) { return cross_entropy(outputs[1], y); };
  CHECK_ERROR(nn::fit(fitted, examples, {.validation = 0.2, .loss = expects_both, .quiet = true}), "eval mode",
              "no tensor [1]");
}

TEST_CASE("A run with several inputs, outputs and targets resumes at any step to the same bits") {
  manual_seed(4);
  const TwoWayData d(60);
  const TemporaryFolder folder;
  nn::FitOptions options{.epochs = 2,
                         .batch_size = 10,
                         .validation = 0.33,
                         .normalize = true,
                         .loss = two_way_loss,
                         .metric = {"error", second_error, false},
                         .out = folder.path / "whole",
                         .resume = true,
                         .quiet = true};
  TwoWay whole, parts;
  parts.load_state_dict(whole.state_dict());
  const nn::FitResult expected = nn::fit(whole, d.examples, options);
  options.out = folder.path / "parts";
  options.on_step = [](Index, double) { std::raise(SIGTERM); };
  for (int step = 0; step < 8; ++step) CHECK_THROWS_AS(nn::fit(parts, d.examples, options), nn::Stopped);
  nn::fit(parts, d.examples, options);
  for (const char* file : {"last.safetensors", "best.safetensors", "metrics.jsonl", "report.html"})
    CHECK(contents(options.out / file) == contents(folder.path / "whole" / file));
  CHECK_ERROR(nn::fit(parts, data::TensorDataset({d.a, d.a}, {d.labels, d.sums}), options), "data has changed");
  CHECK_ERROR(nn::fit(parts, data::TensorDataset({d.a, d.b}, {d.labels, -d.sums}), options), "data has changed");

  TwoWay fresh;
  nn::Predictor predictor(fresh, options.out);
  predictor.passes = 2;
  CHECK_SUMS(predictor.run({d.a, d.b})[1], expected.predictor.run({d.a, d.b})[1], 1e-5);
  CHECK_ERROR(predictor({d.a, d.b}), "2 outputs", "`run`");
  CHECK_ERROR(predictor.run(d.a), "2 inputs", "got 1");
  CHECK_ERROR(predictor.run({d.a, zeros({60, 4})}), "(3)", "(4)");
  CHECK_ERROR(predictor.model(), "Layer");
  predictor.loss = two_way_loss;
  CHECK_ERROR(predictor.score(data::TensorDataset({d.a, d.b * not_a_number}, {d.labels, d.sums})), "holds NaN");
}

TEST_CASE("A classifier of pairs has the default loss, and its mistakes show both inputs") {
  manual_seed(5);
  const TwoWayData d(40);
  const TemporaryFolder folder;
  PairClassifier model;
  const data::TensorDataset pairs({d.a, d.b}, d.labels);
  const nn::FitResult result =
      nn::fit(model, pairs, {.epochs = 1, .lr = 1e-9, .test_data = &pairs, .out = folder.path, .quiet = true});
  const Tensor logits = model.forward(d.a, d.b);
  CHECK_SUMS(tensor(result.history[0].at("train_accuracy")), (logits.argmax(1) == d.labels).to(float64).mean(), 1e-9);
  CHECK_SUMS(result.predictor({d.a, d.b}), logits, 1e-5);
  CHECK(mentions(contents(folder.path / "report.html"), "</svg><svg"));
}

TEST_CASE("fit needs no targets for a loss of your own, as with triplets") {
  struct Embedder : nn::Module {
    nn::Linear& tower = add("tower", nn::Linear(3, 2));
    TensorList forward(const TensorList& inputs) const {
      return {tower(inputs[0]), tower(inputs[1]), tower(inputs[2])};
    }
  };
  manual_seed(6);
  Embedder model;
  nn::init::constant_(model.tower.weight, 0.01);  // All three points are then well within the margin.
  const Tensor anchors = randn({40, 3});
  const data::TensorDataset triplets({anchors, anchors + 0.01 * randn({40, 3}), anchors + 1}, {});
  const auto loss = [](const TensorList& points, const TensorList&) {
    return triplet_margin_loss(points[0], points[1], points[2]);
  };
  const auto result =
      nn::fit(model, triplets, {.epochs = 60, .lr = 0.03, .validation = 0.25, .loss = loss, .quiet = true});
  CHECK(result.history.front().at("validation_loss") > 0.5);
  CHECK(result.history.back().at("validation_loss") == 0);
}

TEST_CASE("fit leaves out no input, output or target without a word") {
  const TwoWayData d(20);
  TwoWay model;
  PairClassifier of_pairs;
  nn::Linear of_one(3, 3);
  const auto generic = [](const auto& output, const auto& target) { return cross_entropy(output, target); };
  CHECK_ERROR(nn::fit(model, d.examples), "default loss", "gives 2", "have 2");
  CHECK_ERROR(nn::fit(of_pairs, d.examples), "default loss", "gives 1", "have 2");
  CHECK_ERROR(nn::fit(of_pairs, d.examples, {.loss = generic, .quiet = true}), "2 targets", "TensorList");
  CHECK_ERROR(nn::fit(of_one, d.examples), "no forward that takes 2 tensors");
  CHECK_ERROR(nn::fit(of_pairs, largest_of_three(20)), "no forward that takes 1 tensor");
  const data::TensorDataset pairs({d.a, d.b}, d.labels);
  CHECK_ERROR(nn::fit(model, pairs, {.loss = generic, .quiet = true}), "2 outputs", "TensorList");
  CHECK_ERROR(nn::fit(of_pairs, pairs, {.augmentation = data::Augmentation{.mixup = 0.2}}), "several inputs");
  const auto forgets = [](const data::Example& batch) { return data::Example{batch.input, batch.target}; };
  CHECK_ERROR(nn::fit(of_pairs, pairs, {.transform = forgets, .quiet = true}), "`transform` left out");
  CHECK_ERROR(nn::fit(model, d.examples, {.balance = nn::Balance::sampling, .loss = two_way_loss}), "`balance`");
  CHECK_ERROR(nn::fit(of_pairs, data::TensorDataset({d.a, d.b * not_a_number}, d.labels)), "example 1 holds NaN");
}

TEST_CASE("fit notices a layer that a model with two inputs has not registered") {
  struct Forgetful : PairClassifier {
    nn::Linear extra{3, 3};
    Tensor forward(const Tensor& a, const Tensor& b) const { return extra(tower(a) - tower(b)); }
  } model;
  const TwoWayData d(20);
  CHECK_ERROR(nn::fit(model, data::TensorDataset({d.a, d.b}, d.labels), {.epochs = 1, .quiet = true}), "add");
}

TEST_CASE("fit takes a layer whose forward is private") {
  class Hidden : public nn::Layer {
    nn::Linear& fc = add("fc", nn::Linear(3, 3));
    Tensor forward(const Tensor& x) const override { return fc(x); }
  } model;
  CHECK(nn::fit(model, largest_of_three(20), {.epochs = 1, .quiet = true}).history.size() == 1);
}

TEST_CASE("A resumed run goes on with the validation part that it held out") {
  const auto shared = [](Index count) { return std::make_shared<const data::TensorDataset>(largest_of_three(count)); };
  data::Source source{"", {shared(40), {}}, {}, {}, {}, {}};
  const TemporaryFolder folder;
  nn::Linear model(3, 3);
  const nn::FitOptions options{.epochs = 1, .validation = 0.25, .out = folder.path, .resume = true, .quiet = true};
  nn::fit(model, source, options);
  source.validation.examples = shared(7);
  CHECK(nn::fit(model, source, options).validation.value_or(nn::Scores()).examples == 10);
}
