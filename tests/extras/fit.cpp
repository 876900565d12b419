#include <csignal>
#include <iomanip>
#include <random>

#include "training_support.hpp"

TEST_CASE("fit makes the steps of a loop written by hand") {
  manual_seed(1);
  const Tensor points = randn({30, 3});
  const Tensor labels = points.argmax(1);
  nn::Linear fitted(3, 3);
  nn::Linear by_hand(3, 3);
  by_hand.load_state_dict(fitted.state_dict());
  const nn::FitResult result =
      nn::fit(fitted, data::TensorDataset(points, labels), {.epochs = 20, .batch_size = 30, .quiet = true});

  optim::AdamW optimizer(by_hand.parameters(), {.weight_decay = 0.05});
  optim::OneCycleLR schedule(optimizer, 0.01, 20, {.pct_start = 0.2});
  for (const nn::Metrics& epoch : result.history) {
    optimizer.zero_grad();
    const Tensor loss = cross_entropy(by_hand(points), labels, {.label_smoothing = 0.1});
    CHECK(std::abs(epoch.at("train_loss") - loss.item<double>()) < 1e-5);
    CHECK(epoch.at("lr") == optimizer.lr());
    loss.backward();
    optimizer.step();
    if (epoch.at("epoch") < 20) schedule.step();
  }
  CHECK(result.history.size() == 20);
  check_same_weights(fitted.state_dict(), by_hand.state_dict(), 1e-5);
  CHECK_FALSE(fitted.is_training());
}

TEST_CASE("fit does regression, with an optimiser, a schedule and a metric of the user's") {
  manual_seed(2);
  const Tensor x = randn({200, 2});
  const Tensor slopes = tensor({2, -3});
  const TemporaryFolder folder;
  nn::Linear line(2, 1);
  optim::SGD optimizer(line.parameters(), {.lr = 0.1});
  const nn::FitResult result =
      nn::fit(line, data::TensorDataset(x, (x * slopes).sum(1) + 1),
              {.epochs = 20,
               .validation = 0.2,
               .metric = {"error", [](const Tensor& out, const Tensor& y) { return abs(out.flatten() - y); }, false},
               .optimizer = &optimizer,
               .schedule = [](optim::Optimizer& own, Index steps) { return optim::StepLR(own, steps / 2, 0.5); },
               .out = folder.path,
               .quiet = true});
  CHECK_CLOSE(line.weight.flatten(), slopes, 1e-4);
  CHECK(result.validation.value_or(nn::Scores()).examples == 40);
  CHECK(result.history.back().at("validation_error") < 1e-3);
  CHECK(result.history.front().at("lr") == 0.1);
  CHECK(result.history.back().at("lr") == 0.05);
  const std::string report = contents(folder.path / "report.html");
  const double error = result.history.back().at("validation_error");
  CHECK(mentions(report, text("<h1>error ", std::setprecision(4), error, " on 40 validation examples</h1>")));
  CHECK(mentions(report, "<figcaption><b>error</b>"));
}

TEST_CASE("fit does segmentation, and moves the masks with the images") {
  manual_seed(3);
  const Tensor images = (rand({40, 1, 6, 6}) > 0.7).to(float32);
  const Tensor masks = images.squeeze(1).to(int64);
  const data::TensorDataset examples(images, masks);
  const TemporaryFolder folder;
  nn::Conv2d model(1, 2, 1);
  const nn::FitResult result = nn::fit(model, examples,
                                       {.epochs = 30,
                                        .lr = 0.3,
                                        .augmentation = data::Augmentation{.shift = 2, .flip = true},
                                        .test_data = &examples,
                                        .out = folder.path,
                                        .quiet = true});
  const nn::Scores scores = result.test.value_or(nn::Scores());
  CHECK(scores.metric == 1);
  CHECK(scores.confusion.at(1).at(1) == masks.sum().item<Index>());
}

TEST_CASE("Scores count what a known model gets right and wrong") {
  nn::Identity model;
  const Tensor logits = tensor({2, 0, 1, 0, 0, 3, 0, 1, 5, 0}).reshape({5, 2}).to(float32);
  const Tensor labels = tensor({0, 1, 1, 1, 1}).to(int64);
  nn::Predictor predictor(model, nn::Checkpoint{});
  predictor.batch_size = 2;
  const nn::Scores scores = predictor.score(data::TensorDataset(logits, labels));
  CHECK(std::abs(scores.metric.value_or(0) - 0.6) < 1e-6);
  CHECK(std::abs(scores.loss - cross_entropy(logits, labels).item<double>()) < 1e-6);
  CHECK(scores.precision(0) == 1.0 / 3);
  CHECK(scores.recall(1) == 0.5);
  CHECK(scores.mean_recall() == 0.75);
  REQUIRE(scores.mistakes.size() == 2);
  CHECK(scores.mistakes[0].example == 4);
  CHECK(std::abs(scores.mistakes[0].confidence - 1 / (1 + std::exp(-5))) < 1e-6);
}

TEST_CASE("A run that a signal stops, at any step, resumes to the same bits") {
  manual_seed(4);
  const data::TensorDataset examples = largest_of_three(60);
  const TemporaryFolder folder;
  nn::FitOptions options{.epochs = 3,
                         .batch_size = 10,
                         .augmentation = data::Augmentation{.mixup = 0.3},
                         .balance = nn::Balance::sampling,
                         .validation = 0.33,
                         .keep_best = true,
                         .classes = {"x", "y", "z"},
                         .normalize = true,
                         .out = folder.path / "whole",
                         .quiet = true};
  nn::Sequential whole = noisy_perceptron();
  nn::fit(whole, examples, options);

  options.out = folder.path / "parts";
  options.resume = true;
  options.on_step = [](Index, double) { std::raise(SIGTERM); };
  for (int step = 0; step < 12; ++step) {
    nn::Sequential model = noisy_perceptron();
    CHECK_THROWS_AS(nn::fit(model, examples, options), nn::Stopped);
  }
  nn::Sequential parts = noisy_perceptron();
  manual_seed(99);
  const nn::FitResult result = nn::fit(parts, examples, {.out = options.out, .resume = true, .quiet = true});
  check_same_weights(parts.state_dict(), whole.state_dict());
  for (const char* file : {"last.safetensors", "best.safetensors", "metrics.jsonl", "report.html"})
    CHECK(contents(options.out / file) == contents(folder.path / "whole" / file));

  nn::Sequential fresh = noisy_perceptron();
  const Tensor points = randn({5, 3});
  CHECK_CLOSE(nn::Predictor(fresh, options.out)(points), whole(result.predictor.about().normalization(points)), 0);
  CHECK_ERROR(nn::fit(fresh, examples, {.normalization = {.std = {2}}, .out = options.out, .resume = true}),
              "another `normalization`");
  options.epochs = 4;
  CHECK_ERROR(nn::fit(fresh, examples, options), "epochs 3", "cannot change to 4");
  CHECK_ERROR(nn::fit(fresh, largest_of_three(60), {.out = options.out, .resume = true}), "the data has changed");
}

TEST_CASE("fit ends with the best epoch, unless too few examples would choose it, and a callback can stop it") {
  manual_seed(5);
  const data::TensorDataset examples = largest_of_three(50);
  for (const auto& [held_out, kept] : {std::pair(40, 1), std::pair(3, 3)}) {
    const data::TensorDataset validation = largest_of_three(held_out);
    nn::Sequential model = noisy_perceptron();
    std::vector<Tensor> by_epoch;
    const std::array merits{1.0, 3.0, 2.0, 0.0};
    const auto result = nn::fit(
        model, examples,
        {.epochs = 9,
         .validation_data = &validation,
         .metric = {"merit",
                    [&](const Tensor&, const Tensor&) { return full({1}, merits[by_epoch.size() % 4], float32); }},
         .on_epoch =
             [&](nn::Epoch& epoch) {
               by_epoch.push_back(model.parameters()[0].detach().clone());
               epoch.is_last = epoch.number == 4;
             },
         .quiet = true});
    REQUIRE(result.history.size() == 4);
    CHECK_CLOSE(model.parameters()[0], by_epoch.data()[kept], 0);
  }
}

// Without it, the rare class gets its share of a tenth, moved by label smoothing.
TEST_CASE("Balancing makes a model that cannot see give each class the same odds") {
  const data::TensorDataset examples(zeros({200, 1}), (arange(200) >= 180).to(int64));
  for (const auto& [balance, expected] :
       {std::pair(nn::Balance::none, 0.9 * 0.1 + 0.05), std::pair(nn::Balance::weights, 0.5),
        std::pair(nn::Balance::sampling, 0.5)}) {
    manual_seed(6);
    nn::Linear model(1, 2);
    nn::fit(model, examples,
            {.epochs = 100,
             .batch_size = 200,
             .lr = 0.1,
             .weight_decay = 0,
             .balance = balance,
             .validation = 0,
             .quiet = true});
    CHECK(std::abs(softmax(model.bias, 0).select(0, 1).item<double>() - expected) < 0.03);
  }
}

TEST_CASE("fit leaves a frozen layer as it is") {
  manual_seed(7);
  nn::Sequential model = noisy_perceptron();
  model[1].eval();
  const nn::Sequential before = noisy_perceptron();
  nn::fit(model, largest_of_three(40), {.epochs = 2, .validation = 0.2, .quiet = true});
  CHECK_CLOSE(model.state_dict().at("1.running_var"), ones({16}), 0);
  CHECK_FALSE(allclose(model.state_dict().at("0.weight"), before.state_dict().at("0.weight")));
}

TEST_CASE("A second fit starts its schedule afresh") {
  const data::TensorDataset examples = largest_of_three(20);
  nn::Linear model(3, 3);
  optim::SGD optimizer(model.parameters(), {.lr = 0.1});
  const auto halving = [](optim::Optimizer& own, Index) { return optim::StepLR(own, 1, 0.5); };
  for (int run = 0; run < 2; ++run) {
    const auto result = nn::fit(
        model, examples, {.epochs = 3, .batch_size = 20, .optimizer = &optimizer, .schedule = halving, .quiet = true});
    CHECK(result.history.back().at("lr") == 0.025);
  }
}

TEST_CASE("Callbacks may predict, change the last weights, and throw without losing the epoch") {
  const data::TensorDataset examples = largest_of_three(20);
  const TemporaryFolder folder;
  nn::Sequential model = noisy_perceptron();
  nn::FitOptions options{.epochs = 2, .batch_size = 10, .out = folder.path, .resume = true, .quiet = true};
  options.on_step = [&](Index, double) {
    CHECK(model.is_training());
    nn::Predictor(model, nn::Checkpoint{})(zeros({1, 3}));
  };
  options.on_epoch = [](nn::Epoch&) { fail("a slip"); };
  CHECK_ERROR(nn::fit(model, examples, options), "a slip");
  CHECK(nn::SavedRun::load(folder.path).checkpoint.training.value().step == 2);
  options.on_epoch = [&](nn::Epoch&) { nn::init::constant_(model.parameters().back(), 7); };
  nn::fit(model, examples, options);
  CHECK_CLOSE(model.parameters().back(), full({3}, 7, float32), 0);
}

TEST_CASE("With balanced classes, mean recall chooses the epoch") {
  // The first epoch always guesses the common class. The second finds the rare one, at the cost of more mistakes.
  const Tensor inputs = (arange(40) >= 30).to(float32).unsqueeze(1);
  const data::TensorDataset examples(inputs, (arange(40) >= 38).to(int64));
  nn::Linear model(1, 2);
  model.load_state_dict({{"weight", zeros({2, 1})}, {"bias", tensor({1, 0})}});
  const auto finds_rare = [&](Index step, double) { nn::init::constant_(model.weight.detach()[1], step == 1 ? 0 : 2); };
  const auto result = nn::fit(model, examples,
                              {.epochs = 2,
                               .batch_size = 40,
                               .lr = 1e-9,
                               .balance = nn::Balance::weights,
                               .validation_data = &examples,
                               .on_step = finds_rare,
                               .quiet = true});
  CHECK(result.history[0].at("validation_accuracy") == 0.95);
  CHECK(result.validation.value_or(nn::Scores()).metric == 0.8);
}

TEST_CASE("fit names what is wrong") {
  const data::TensorDataset examples = largest_of_three(40);
  nn::Linear model(3, 3);
  nn::Linear narrow_model(3, 2);
  CHECK_ERROR(nn::fit(narrow_model, examples), "gives (2)", "3 classes");
  CHECK_ERROR(nn::fit(model, examples, {.epochs = 0}), "`epochs`", "0");
  CHECK_ERROR(nn::fit(model, examples, {.classes = {"a", "b"}}), "`classes` has 2 names");
  CHECK_ERROR(nn::fit(model, examples, {.resume = true}), "`out`");
  CHECK_ERROR(nn::fit(model, data::TensorDataset(randn({9, 3}), randn({9, 2})), {.quiet = true}), "(2)", "(3)");
  CHECK_ERROR(nn::fit(model, data::TensorDataset(randn({9, 3}))), "target");
  CHECK_ERROR(nn::fit(model, data::TensorDataset(randn({9, 3}), ones({9}))), "make them int64");
  CHECK_ERROR(nn::fit(model, data::TensorDataset(randn({9, 3}), ones({9}, int64))), "every label is 1");
  const data::TensorDataset four_classes(randn({4, 3}), arange(4));
  CHECK_ERROR(nn::fit(model, examples, {.test_data = &four_classes}), "test example 4 has the label 3");
  optim::SGD of_another(narrow_model.parameters());
  CHECK_ERROR(nn::fit(model, examples, {.optimizer = &of_another}), "none of the model's 2 parameters");
  CHECK_ERROR(nn::fit(model, examples, {.on_epoch = [](nn::Epoch& e) { e.optimizer.lr() /= 2; }, .quiet = true}),
              "a schedule sets it");
  nn::Linear line(3, 1);
  const nn::Measure distance = [](const Tensor& output, const Tensor& target) { return abs(output - target); };
  CHECK_ERROR(nn::fit(line, data::TensorDataset(randn({9, 3}), randn({9})), {.loss = distance, .quiet = true}),
              "(9, 9)", "squeeze");
  const NoGrad no_grad;
  CHECK_ERROR(nn::fit(model, examples), "NoGrad");
}

TEST_CASE("The default model takes examples of any size") {
  Dice dice{{8}};
  for (int trial = 0; trial < 60; ++trial) {
    Shape input{dice.between(1, 20)};
    const Index rank = trial % 4;
    for (Index axis = 0; axis < rank; ++axis) {
      // The model is run, so a volume may have long sides, but not three of them.
      const Index room = 100'000 / input.without(0).numel();
      input.push_back(dice.one_in(3) ? dice.between(1, 4)
                                     : dice.between(1, rank == 1 ? room : std::min<Index>(room, 300)));
    }
    const std::string json = nn::default_model(input, 7, dice.pick({5, 900, 100'000}), dice.one_in(2));
    CHECK(nn::from_json(json)->output_shape(input.with(0, 2)) == Shape{2, 7});
  }
}

TEST_CASE("fit follows a member that a callback or forward changes") {
  struct Tempered : nn::Layer {
    nn::Sequential& body = add("body", noisy_perceptron());
    mutable double temperature = 1;
    double cooling = 1;
    Tensor forward(const Tensor& x) const override { return body(x) / (temperature *= cooling); }
  };
  const data::TensorDataset examples = largest_of_three(200);
  for (const std::string changer : {"nothing", "on_step", "on_epoch", "forward"}) {
    INFO(changer);
    Tempered eager, usual;
    for (Tempered* model : {&eager, &usual}) {
      model->to(float64);
      nn::FitOptions options{.epochs = 2, .batch_size = 4, .validation = 0, .seed = 1, .quiet = true};
      if (model == &eager) options.compile = false;
      if (changer == "on_step") options.on_step = [=](Index step, double) { model->temperature = step < 9 ? 1 : 3; };
      if (changer == "on_epoch") options.on_epoch = [=](nn::Epoch&) { model->temperature *= 3; };
      if (changer == "forward") model->cooling = 0.95;
      nn::fit(*model, examples, options);
    }
    CHECK_SUMS(usual.state_dict().at("body.4.weight"), eager.state_dict().at("body.4.weight"), 1e-8);
  }
}

TEST_CASE("fit follows a layer that counts its calls, or draws from a generator of its own") {
  struct Changing : nn::Layer {
    nn::Sequential& body = add("body", noisy_perceptron());
    bool draws = false;
    mutable int calls = 0;
    mutable std::mt19937 generator{5};
    Tensor forward(const Tensor& x) const override {
      const bool is_other = draws ? generator() % 10 == 0 : ++calls > 10;
      return is_other ? tanh(body(x)) : body(x);
    }
  };
  const data::TensorDataset examples = largest_of_three(120);
  for (const bool draws : {false, true}) {
    INFO(draws);
    Changing eager, usual;
    for (Changing* model : {&eager, &usual}) {
      model->to(float64);
      model->draws = draws;
      nn::fit(*model, examples,
              {.epochs = 2, .batch_size = 4, .validation = 0.2, .seed = 1, .quiet = true, .compile = model == &usual});
    }
    CHECK_SUMS(usual.state_dict().at("body.4.weight"), eager.state_dict().at("body.4.weight"), 1e-8);
    CHECK(usual.calls == eager.calls);
    CHECK(usual.generator() == eager.generator());
  }
}

TEST_CASE("fit measures a metric on all examples at once, and chooses the epoch by that") {
  // The first epoch finds 8 of the 10 positives, which fill five batches. The second guesses 1 for all 40 examples.
  const Tensor inputs = (arange(40) < 8).to(float32).unsqueeze(1);
  const data::TensorDataset examples(inputs, (arange(40) < 10).to(int64));
  nn::Linear model(1, 2);
  model.load_state_dict({{"weight", tensor({{0}, {2}})}, {"bias", tensor({1, 0})}});
  const auto spoil = [&](Index step, double) {
    if (step == 21) nn::init::constant_(model.bias.detach()[1], 5);
  };
  const auto result = nn::fit(model, examples,
                              {.epochs = 2,
                               .batch_size = 2,
                               .lr = 1e-9,
                               .validation_data = &examples,
                               .metric = {"f1", f1_score},
                               .on_step = spoil,
                               .quiet = true});
  CHECK(result.history[0].at("train_f1") == 16.0 / 18);
  CHECK(result.history[0].at("validation_f1") == 16.0 / 18);
  CHECK(result.history[1].at("validation_f1") == 20.0 / 50);
  CHECK(result.validation.value_or(nn::Scores()).metric == 16.0 / 18);
}

TEST_CASE("The training accuracy counts each labelled pixel once") {
  const Tensor labels = tensor({{1, 1, 1, 1}, {0, -100, -100, -100}}).to(int64);
  nn::Conv1d always_one(1, 2, 1);
  always_one.load_state_dict({{"weight", zeros({2, 1, 1})}, {"bias", tensor({0, 1})}});
  const auto result = nn::fit(always_one, data::TensorDataset(zeros({2, 1, 4}), labels),
                              {.epochs = 1, .batch_size = 1, .lr = 1e-9, .quiet = true});
  CHECK(result.history[0].at("train_accuracy") == 0.8);
}

TEST_CASE("A run with a metric of its own gives the same figures if it is stopped at each step") {
  manual_seed(8);
  const data::TensorDataset examples = largest_of_three(60);
  const TemporaryFolder folder;
  nn::FitOptions options{.epochs = 2,
                         .batch_size = 10,
                         .validation = 0.33,
                         .metric = {"f1", f1_score},
                         .out = folder.path / "whole",
                         .resume = true,
                         .quiet = true};
  nn::Sequential whole = noisy_perceptron();
  const nn::FitResult expected = nn::fit(whole, examples, options);
  options.out = folder.path / "parts";
  options.on_step = [](Index, double) { std::raise(SIGTERM); };
  nn::Sequential parts = noisy_perceptron();
  for (int step = 0; step < 8; ++step) CHECK_THROWS_AS(nn::fit(parts, examples, options), nn::Stopped);
  CHECK(nn::fit(parts, examples, options).history == expected.history);
  CHECK(contents(options.out / "last.safetensors") == contents(folder.path / "whole/last.safetensors"));
}

TEST_CASE("A metric that is NaN is reported, and never chooses the epoch") {
  const data::TensorDataset examples = largest_of_three(40);
  nn::Linear model(3, 3);
  double merit = 1;
  nn::FitOptions options{.epochs = 2, .validation_data = &examples, .quiet = true};
  options.metric = {"auc", [&](const Tensor&, const Tensor&) { return tensor(merit); }};
  Tensor of_first_epoch;
  options.on_epoch = [&](nn::Epoch& epoch) {
    if (epoch.number == 1) of_first_epoch = model.weight.detach().clone();
    merit = epoch.number == 1 ? not_a_number : 1;
  };
  const std::string warnings = warnings_of([&] { nn::fit(model, examples, options); });
  CHECK(warnings.find("in epoch 2, the training metric 'auc' is NaN") != std::string::npos);
  CHECK(warnings.find("the metric 'auc' is NaN on 40 examples") != std::string::npos);
  CHECK_CLOSE(model.weight, of_first_epoch, 0);

  options.on_epoch = nullptr;
  merit = not_a_number;
  warnings_of([&] { CHECK_ERROR(nn::fit(model, examples, options), "NaN after each epoch", "`keep_best`"); });
}

TEST_CASE("An epoch is judged and kept with the weights that on_epoch leaves") {
  manual_seed(9);
  const data::TensorDataset examples = largest_of_three(40);
  nn::Linear model(3, 3);
  const auto set_weights = [&](nn::Epoch& epoch) {
    model.load_state_dict({{"weight", eye(3) * (epoch.number == 2 ? 1 : -1)}, {"bias", zeros({3})}});
  };
  const auto result = nn::fit(
      model, examples, {.epochs = 3, .lr = 1e-9, .validation_data = &examples, .on_epoch = set_weights, .quiet = true});
  CHECK(result.history[1].at("validation_accuracy") == 1);
  CHECK(result.history[2].at("validation_accuracy") == 0);
  CHECK_CLOSE(model.weight, eye(3), 0);
}

TEST_CASE("A layer that on_epoch freezes stays so, and one that it adds is not left untrained") {
  const data::TensorDataset examples = largest_of_three(40);
  nn::Sequential model = noisy_perceptron();
  nn::FitOptions options{.epochs = 3, .batch_size = 20, .validation = 0.5, .keep_best = false, .quiet = true};
  options.on_epoch = [&](nn::Epoch& epoch) {
    if (epoch.number == 1) model[1].eval();
  };
  nn::fit(model, examples, options);
  CHECK(model.state_dict().at("1.num_batches_tracked").item<Index>() == 1);
  options.on_epoch = [&](nn::Epoch&) { model.replace(-1, nn::Linear(16, 3)); };
  CHECK_ERROR(nn::fit(model, examples, options), "'4.weight'", "would not be trained");
}
