// What `fit` does for photos, for a time limit, and to find wrong labels.
#include <csignal>

#include "train/mirroring.hpp"
#include "training_support.hpp"

namespace {

using Glyph = std::array<std::string_view, 3>;
constexpr Glyph letter_b{"#..", "###", "###"}, letter_d{"..#", "###", "###"}, letter_t{"###", ".#.", ".#."},
    letter_o{"###", "#.#", "###"};

// Each class is a glyph, at any place on noise.
data::TensorDataset glyph_pictures(const std::vector<Glyph>& glyphs, Index count) {
  manual_seed(0);
  Dice dice{{0}};
  const Tensor pictures = rand({count, 1, 16, 16});
  std::vector<Index> labels;
  for (Index i = 0; i < count; ++i) {
    const Glyph& glyph = glyphs.data()[labels.emplace_back(i % std::ssize(glyphs))];
    const Index top = dice.between(0, 10), left = dice.between(0, 10);
    for (Index cell = 0; cell < 9; ++cell) {
      const Index row = top + 2 * (cell / 3), column = left + 2 * (cell % 3);
      if (glyph.data()[cell / 3].data()[cell % 3] == '#')
        pictures[i].slice(1, row, row + 2).slice(2, column, column + 2) += 2;
    }
  }
  return data::TensorDataset(pictures, from_vector(labels, {count}));
}

training::Mirroring mirroring_of(const std::vector<Glyph>& glyphs, Index count) {
  const data::TensorDataset pictures = glyph_pictures(glyphs, count);
  std::vector<std::string> names;
  while (names.size() < glyphs.size()) names.push_back(text("glyph ", names.size()));
  return training::try_mirroring(pictures, data::labels_of(pictures), names);
}

nn::Sequential any_size_network() {
  manual_seed(3);
  return nn::Sequential(nn::Conv2d(1, 4, 3), nn::BatchNorm2d(4), nn::ReLU(), nn::AdaptiveMaxPool2d(2), nn::Flatten(),
                        nn::Linear(16, 2));
}

}  // namespace

TEST_CASE("Pictures are mirrored only where that is shown to keep their classes") {
  CHECK(mirroring_of({letter_t, letter_o}, 600).keeps_classes);
  CHECK_FALSE(mirroring_of({letter_b, letter_d}, 300).keeps_classes);  // Together they are symmetric.
  CHECK_FALSE(mirroring_of({letter_t, letter_o}, 100).keeps_classes);
  std::vector<Glyph> one_of_ten(10, letter_t);
  one_of_ten[4] = letter_b;
  const training::Mirroring verdict = mirroring_of(one_of_ten, 2000);
  CHECK_FALSE(verdict.keeps_classes);
  CHECK(mentions(verdict.reason, "'glyph 4'"));
}

TEST_CASE("The default recipe suits pictures of several sizes, and maps of indices") {
  struct Sizes : data::Dataset {
    Index size() const override { return 150; }
    data::Example get(Index i) const override {
      return {full({3, 24 + i % 2, 24}, static_cast<double>(i % 2)), tensor(i % 2)};
    }
  };
  nn::Sequential pooled(nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(3, 2));
  CHECK(nn::fit(pooled, Sizes(), {.epochs = 3, .batch_size = 1, .quiet = true})
            .history.back()
            .at("validation_accuracy") == 1);

  nn::Sequential embedded(nn::Embedding(4, 1), nn::Flatten(), nn::Linear(3 * 24 * 24, 2));
  const data::TensorDataset maps(randint(0, 4, {2, 3, 24, 24}), arange(2));
  CHECK(nn::fit(embedded, maps, {.epochs = 20, .quiet = true}).history.size() == 20);
}

TEST_CASE("Progressive training grows the pictures, and scores whole ones") {
  const data::TensorDataset pictures = glyph_pictures({letter_t, letter_o}, 20);
  nn::Sequential model = any_size_network();
  std::vector<Index> sides;
  const auto hook = model[0].register_forward_hook([&](const Tensor& x, const Tensor&) {
    if (model.is_training() && grad_enabled() && x.size(0) == 10) sides.push_back(x.size(-1));
  });
  nn::FitOptions options{.epochs = 5, .batch_size = 10, .progressive = true, .quiet = true};
  const nn::FitResult run = nn::fit(model, pictures, options);
  CHECK(sides == std::vector<Index>{8, 8, 8, 12, 12, 12, 12, 16, 16, 16});
  CHECK(run.predictor.about().input_shape == Shape{1, 16, 16});

  nn::Sequential one_size(nn::Flatten(), nn::Linear(256, 2));
  CHECK_ERROR(nn::fit(one_size, pictures, options), "`progressive`", "smaller pictures");
  nn::Sequential perceptron = noisy_perceptron();
  CHECK_ERROR(nn::fit(perceptron, largest_of_three(20), options), "`progressive`", "one picture");
}

TEST_CASE("A run with `mirror` predicts from both sides, but only if it trained on both") {
  const data::TensorDataset pictures = glyph_pictures({letter_t, letter_o}, 20);
  const Tensor x = rand({3, 1, 16, 16});
  for (const bool flips : {true, false}) {
    const TemporaryFolder folder;
    nn::Sequential model = any_size_network();
    nn::fit(model, pictures,
            {.epochs = 1,
             .augmentation = data::Augmentation{.flip = flips},
             .mirror = true,
             .out = folder.path,
             .quiet = true});
    CHECK_SUMS(nn::Predictor(model, folder.path)(x), flips ? (model(x) + model(flip(x, {3}))) / 2 : model(x), 1e-5);
  }
}

TEST_CASE("The labels that were changed are the doubtful ones, also after resuming") {
  manual_seed(5);
  const Tensor labels = randint(0, 3, {300});
  const Tensor points = index_select(eye(3), 0, labels) + 0.1 * randn({300, 3});
  for (const Index i : {7, 120, 299}) labels[i].copy_((labels.at<Index>({i}) + 1) % 3);
  const data::TensorDataset examples(points, labels);
  const TemporaryFolder folder;
  nn::Sequential whole = noisy_perceptron(), resumed = noisy_perceptron();
  nn::FitOptions options{.epochs = 8, .validation = 0, .seed = 1, .quiet = true};
  std::vector<std::string> doubtful = nn::fit(whole, examples, options).doubtful;

  options.out = folder.path;
  options.resume = true;
  options.on_step = [](Index step, double) {
    if (step == 150) std::raise(SIGINT);
  };
  CHECK_THROWS_AS(nn::fit(resumed, examples, options), nn::Stopped);
  CHECK(nn::fit(resumed, examples, options).doubtful == doubtful);
  std::sort(doubtful.begin(), doubtful.end());
  CHECK(doubtful == std::vector<std::string>{"example 121", "example 300", "example 8"});
  optim::AdamW own(resumed.parameters());
  own.load_state_dict(
      nn::Checkpoint::load(folder.path / "last.safetensors").training.value_or(nn::TrainingState()).optimizer);
  const std::string report = contents(folder.path / "report.html");
  CHECK(mentions(report, text("labelled <b>", labels.at<Index>({7}), "</b>, perhaps <b>",
                              points[7].argmax().item<Index>(), "</b><br>example 8<")));
  CHECK(mentions(report, "Most confused classes"));
}

TEST_CASE("A run with `minutes` is the run with the epochs that it stores") {
  manual_seed(6);
  const data::TensorDataset examples = largest_of_three(100);
  nn::Sequential timed = noisy_perceptron(), counted = noisy_perceptron();
  nn::FitOptions options{.method = "muon", .seed = 1, .minutes = 0.03, .quiet = true};
  const Index epochs = std::ssize(nn::fit(timed, examples, options).history);
  nn::fit(counted, examples, {.epochs = epochs, .method = "muon", .seed = 1, .quiet = true});
  check_same_weights(timed.state_dict(), counted.state_dict());
  options.epochs = 3;
  CHECK_ERROR(nn::fit(timed, examples, options), "`minutes`", "`epochs`");
}
