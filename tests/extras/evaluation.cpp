// Curves, intervals, thresholds, folds and comparisons.
#include <csignal>

#include "train/chance.hpp"
#include "train/splits.hpp"
#include "training_support.hpp"

namespace {

Tensor vector_of(const std::vector<double>& values) { return from_vector(values, {std::ssize(values)}); }

// Class 1 is the likelier the greater the first coordinate is.
data::TensorDataset noisy_classes(Index count) {
  manual_seed(5);
  const Tensor x = randn({count, 2});
  return data::TensorDataset(x, (x.select(1, 0) + 0.5 * randn({count}) > 0.5).to(int64));
}

}  // namespace

TEST_CASE("Curves and their scores are scikit-learn's, with ties") {
  const Tensor scores = tensor({0.1, 0.4, 0.35, 0.8, 0.8, 0.35, 0.95, 0.5}), truth = tensor({0, 0, 1, 1, 0, 0, 1, 1});
  CHECK(nn::roc_curve(scores, truth).x == std::vector{0.0, 0.0, 0.25, 0.25, 0.5, 0.75, 1.0});
  CHECK(nn::roc_curve(scores, truth).y == std::vector{0.0, 0.25, 0.5, 0.75, 0.75, 1.0, 1.0});
  CHECK(nn::roc_auc(scores, truth) == 0.75);
  CHECK_CLOSE(vector_of(nn::precision_recall_curve(scores, truth).y),
              tensor({1.0, 1.0, 2.0 / 3, 0.75, 0.6, 4.0 / 7, 0.5}), 1e-12);
  CHECK_CLOSE(tensor(nn::average_precision(scores, truth)), tensor(0.7470238095238095), 1e-12);
  const nn::ScoreCurve calibration = nn::calibration_curve(scores, truth, 2);
  CHECK_CLOSE(vector_of(calibration.x), tensor({0.34, 0.85}), 1e-12);
  CHECK_CLOSE(vector_of(calibration.y), tensor({0.4, 2.0 / 3}), 1e-12);
  CHECK_CLOSE(tensor(nn::calibration_error(scores, truth, 2)), tensor((0.3 + 0.55) / 8), 1e-12);
  CHECK(std::isnan(nn::roc_auc(scores, ones({8}))));
  CHECK_ERROR(nn::roc_auc(scores, 2 * truth), "0 or 1", "example 2");

  CHECK_CLOSE(tensor(nn::choose_threshold(scores, truth)), tensor(0.45), 1e-6);
  CHECK_CLOSE(tensor(nn::choose_threshold(scores, truth, "recall=0.8")), tensor(0.225), 1e-6);
  CHECK_CLOSE(tensor(nn::choose_threshold(scores, truth, "precision=0.9")), tensor(0.875), 1e-6);
  CHECK_ERROR(nn::choose_threshold(1 - scores, truth, "precision=0.9"), "reaches precision=0.9", "8 examples");
  CHECK_ERROR(nn::choose_threshold(scores, truth, "recall=95"), "recall=R", "'recall=95'");
}

TEST_CASE("Intervals are those of statistics' tables") {
  CHECK_CLOSE(tensor({training::wilson(81, 263).first, training::wilson(81, 263).second}), tensor({0.2553, 0.3662}),
              2e-4);
  CHECK_CLOSE(tensor(training::wilson(20, 20).first), tensor(0.8389), 1e-4);
  CHECK_CLOSE(tensor({training::student_t(10), training::student_t(30)}), tensor({2.228, 2.042}), 1e-3);
  // A mean of 400 signs has a deviation of 0.05, and of 0.5 if they come in four groups that each have one sign.
  std::vector<training::Row> signs;
  std::vector<Index> groups;
  for (Index i = 0; i < 400; ++i) {
    signs.push_back({i % 2 == 0 ? 1.0 : -1.0, 1});
    groups.push_back(i % 4);
  }
  const auto mean = [](const training::Row& total) { return total[0] / total[1]; };
  CHECK_CLOSE(tensor(training::bootstrap(signs, mean).second), tensor(1.96 * 0.05), 0.1);
  CHECK(training::bootstrap(training::by_group(signs, groups), mean).second == 1);
}

TEST_CASE("A lone logit is scored as two would be") {
  const data::TensorDataset examples = noisy_classes(200);
  const TemporaryFolder folder;
  nn::Linear lone(2, 1);
  const nn::FitResult run =
      nn::fit(lone, examples, {.epochs = 5, .lr = 0.1, .validation = 0.5, .out = folder.path, .quiet = true});
  CHECK(*run.validation->metric > 0.8);
  nn::Linear two(2, 2);
  two.load_state_dict(
      {{"weight", cat({zeros({1, 2}), lone.weight.detach()})}, {"bias", cat({zeros({1}), lone.bias.detach()})}});
  const nn::Scores expected = nn::Predictor(two, run.predictor.about()).score(examples),
                   got = run.predictor.score(examples);
  CHECK(got.metric == expected.metric);
  CHECK(got.confusion == expected.confusion);
  CHECK_CLOSE(tensor(got.loss), tensor(expected.loss), 1e-6);
  CHECK_CLOSE(tensor(got.more.at("auc")), tensor(expected.more.at("auc")), 1e-6);
  CHECK(mentions(contents(folder.path / "report.html"), "ROC"));
  CHECK(contents(folder.path / "held-out.csv").starts_with("part,example,true,predicted,0,1\nvalidation,\"example "));
}

TEST_CASE("A threshold reaches its goal on the validation part, and is stored") {
  const data::TensorDataset examples = noisy_classes(300);
  const TemporaryFolder folder;
  nn::Linear model(2, 2);
  nn::FitOptions options{.epochs = 3, .lr = 0.1, .validation = 0.5, .out = folder.path, .resume = true, .quiet = true};
  CHECK(nn::fit(model, examples, options).validation->recall(1) < 0.95);
  const TensorMap last = nn::Checkpoint::load(folder.path / "last.safetensors").weights;
  options.threshold = "recall=0.98";
  CHECK(nn::fit(model, examples, options).validation->recall(1) >= 0.98);
  check_same_weights(nn::Checkpoint::load(folder.path / "last.safetensors").weights, last);
  const nn::Predictor stored(model, folder.path);
  const Tensor x = randn({100, 2});
  CHECK_CLOSE(stored.decide(x), (softmax(stored(x), 1).select(1, 1) >= stored.about().thresholds.at(1)).to(int64), 0);
  options.positive = "0";
  CHECK(nn::fit(model, examples, options).validation->recall(0) >= 0.98);

  nn::Sequential three = noisy_perceptron();
  CHECK_ERROR(nn::fit(three, largest_of_three(50), {.threshold = "f1"}), "3 classes", "`positive`");
  CHECK_ERROR(nn::fit(model, examples, {.validation = 0, .threshold = "f1"}), "holds out none");
}

TEST_CASE("Folds hold each example once, share the classes, and part no group") {
  Dice dice{{3}};
  for (int trial = 0; trial < 20; ++trial) {
    const Index count = dice.between(30, 60), folds = dice.between(2, 5);
    const Tensor labels = (arange(count) < count / 3).to(int64);
    data::Part whole{std::make_shared<data::TensorDataset>(arange(count), labels), {}};
    for (Index i = 0; trial % 2 == 1 && i < count; ++i) whole.groups.push_back(i < 8 ? i : dice.between(0, 7));
    const auto check_parts_none = [](const training::Sides& sides) {
      CHECK(std::ranges::find_first_of(sides.rest.groups, sides.held.groups) == sides.rest.groups.end());
      CHECK(std::min(sides.rest.size(), sides.held.size()) > 0);
    };
    std::multiset<Index> held;
    for (Index number = 1; number <= folds; ++number) {
      const training::Sides sides = training::fold_split(whole, {number, folds, 7}, labels);
      check_parts_none(sides);
      for (Index i = 0; i < sides.held.size(); ++i) held.insert(sides.held.examples->get(i).input.item<Index>());
      const Index ones = data::labels_of(*sides.held.examples).sum().item<Index>();
      CHECK((!whole.groups.empty() || std::abs(ones * folds - count / 3) < folds));
    }
    CHECK(std::vector(held.begin(), held.end()) == arange(count).to_vector<Index>());
    training::Record record;
    record.recipe = {{"validation", 0.2}, {"seed", trial}};
    check_parts_none(training::validation_split(whole, record, 2, labels));
  }
}

TEST_CASE("A validation part of whole groups has the rare class too") {
  const Tensor labels = (arange(60) < 6).to(int64);
  const data::Part whole{.examples = std::make_shared<data::TensorDataset>(arange(60), labels),
                         .names = {},
                         .groups = (arange(60) / 2).to_vector<Index>()};
  for (int seed = 0; seed < 10; ++seed) {
    training::Record record;
    record.recipe = {{"validation", 0.1}, {"seed", seed}};
    const training::Sides sides = training::validation_split(whole, record, 2, labels);
    CHECK(sides.labels.sum().item<int>() == 4);
    CHECK(sides.held.size() <= 8);
  }
}

TEST_CASE("Groups come from a column, an array, a folder or a file's name") {
  const TemporaryFolder table, arrays, files;
  const data::Source rows =
      data::open(table.put("t.csv", "x,who,label\n1,Ann,a\n2,bob,b\n3,ann,b\n"), {.group = "who"});
  CHECK(rows.train.groups == std::vector<Index>{0, 1, 0});
  CHECK(rows.columns == std::vector<std::string>{"x"});
  CHECK(data::open(table.put("t.csv", "x,who,label\n1,3,a\n2,30,b\n3,3.0,b\n"), {.group = "who"}).train.groups ==
        std::vector<Index>{0, 1, 0});
  CHECK_ERROR(data::open(table.path, {.label = "label", .group = "whom"}), "no column or array 'whom'");
  for (const char* name : {"x.npy", "y.npy", "who.npy"}) save_npy(arrays.path / name, tensor({{7}, {7}, {2}}));
  CHECK(data::open(arrays.path, {.group = "who"}).train.groups == std::vector<Index>{0, 0, 1});
  for (const char* name : {"train/a/p1/1_ann.png", "train/b/p1/2_bob.png", "test/b/p2/3_ann.png"}) files.put(name, "");
  CHECK(data::open(files.path, {.label = "first", .group = "folder"}).train.groups == std::vector<Index>{0, 0});
  const data::Source named = data::open(files.path, {.label = "first", .group = "_([a-z]+)"});
  CHECK(named.train.groups == std::vector<Index>{0, 1});
  CHECK(mentions(joined(named.warnings), "share 1 group"));
  CHECK_ERROR(data::open(files.path, {.label = "first", .group = "-(.)"}), "1_ann.png", "finds none");
}

TEST_CASE("Trials resume, and a comparison tells a real difference from chance") {
  const data::TensorDataset examples = noisy_classes(100), test = noisy_classes(400);
  const TemporaryFolder folder;
  Index steps_until_stop = -1;
  const auto trials = [&](const char* name, double lr, const nn::TrialOptions& wanted) {
    const auto stop = [&](Index, double) { steps_until_stop-- == 0 ? void(std::raise(SIGINT)) : void(); };
    // It begins with the wrong answers.
    const auto make_model = [] {
      nn::Linear model(2, 2);
      model.weight.detach().copy_(tensor({{0.3F, 0.0F}, {-0.3F, 0.0F}}));
      return model;
    };
    return nn::fit_trials(make_model, examples,
                          {.epochs = 4,
                           .lr = lr,
                           .test_data = &test,
                           .on_step = stop,
                           .out = folder.path / name,
                           .resume = true,
                           .quiet = true},
                          wanted);
  };
  const nn::Trials whole = trials("whole", 0.3, {.folds = 2, .seeds = 2});
  CHECK(whole.part == "cross-validated");
  CHECK_CLOSE(tensor(whole.std), vector_of(whole.scores).std(), 1e-12);
  steps_until_stop = 20;
  CHECK_THROWS_AS(trials("parts", 0.3, {.folds = 2, .seeds = 2}), nn::Stopped);
  CHECK_ERROR(nn::compare({folder.path / "parts"}), "has not ended");
  CHECK(trials("parts", 0.3, {.folds = 2, .seeds = 2}).scores == whole.scores);

  trials("good", 0.3, {.seeds = 3});
  trials("alike", 0.31, {.seeds = 3});
  trials("idle", 1e-6, {.seeds = 3});
  for (const std::string inside : {"", "/seed-1"}) {
    const nn::Comparison found = nn::compare(
        {folder.path / ("good" + inside), folder.path / ("alike" + inside), folder.path / ("idle" + inside)});
    INFO(found.table);
    CHECK(mentions(found.table, "within chance"));
    CHECK(found.entries[0].score - found.entries[2].score > found.entries[2].margin.value());
    CHECK(mentions(found.table, "\nlr "));
    CHECK_FALSE(mentions(found.table, "\nepochs "));
    CHECK(mentions(found.html, "ROC"));
  }
}
