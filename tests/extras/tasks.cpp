// What each task does in `fit` and in a Predictor. tasks.sh has the same through the command.
#include <csignal>

#include "tasks/task.hpp"
#include "train/tiles.hpp"
#include "training_support.hpp"

namespace {

nn::Checkpoint about_task(data::Task task, std::vector<std::string> classes) {
  nn::Checkpoint about;
  about.task = task;
  about.classes = std::move(classes);
  return about;
}

// The outputs are the inputs, in batches of two.
nn::Scores scores_of(const nn::Checkpoint& about, const Tensor& outputs, const Tensor& targets) {
  nn::Identity same;
  nn::Predictor predictor(same, about);
  predictor.batch_size = 2;
  return predictor.score(data::TensorDataset(outputs, targets));
}

}  // namespace

TEST_CASE("rmse, F1 and Dice are those of all examples together") {
  nn::Checkpoint measures = about_task(data::Task::regress, {"y"});
  measures.target_normalization = {{100}, {10}};
  const nn::Scores errors = scores_of(measures, tensor({{0.0F}, {1.0F}, {2.0F}}), tensor({101.0F, 108.0F, 120.0F}));
  CHECK_CLOSE(tensor(*errors.metric), tensor(std::sqrt(5.0 / 3)), 1e-6);
  CHECK_CLOSE(tensor(errors.loss), tensor(5.0 / 3 / 100), 1e-6);

  nn::Checkpoint tags = about_task(data::Task::multilabel, {"a", "b"});
  const Tensor logits = tensor({{3.0F, -1.0F}, {3.0F, 3.0F}, {-3.0F, -3.0F}}), truth = tensor({{1, 1}, {0, 1}, {1, 0}});
  CHECK(scores_of(tags, logits, truth).metric == 2.0 * 2 / (3 + 4));
  tags.thresholds = {0.5, 0.2};
  CHECK(scores_of(tags, logits, truth).metric == 2.0 * 3 / (4 + 4));

  // Class 1 has 1 right of 2 guessed and 2 true, and class 2 has 1 of 1 and 2. Class 3 is nowhere.
  const Tensor guesses = tensor({{0, 1}, {1, 2}, {0, 2}}), masks = tensor({{1, 1}, {0, 2}, {2, 255}});
  const nn::Scores overlap = scores_of(about_task(data::Task::segment, {"0", "1", "2", "3"}),
                                       one_hot(guesses, 4).transpose(1, 2).to(float32), masks.to(uint8));
  CHECK_CLOSE(tensor(*overlap.metric), tensor((2.0 / 4 + 2.0 / 3) / 2), 1e-12);
  CHECK(overlap.truths == std::vector<Index>{1, 2, 2, 0});
}

TEST_CASE("No threshold on a fine grid gives a better F1 than the one that is chosen") {
  manual_seed(0);
  const Tensor logits = randn({60, 3}) - 1;
  const Tensor truth = (rand({60, 3}) < sigmoid(logits)).to(float32);
  nn::Checkpoint about = about_task(data::Task::multilabel, {"a", "b", "c"});
  about.thresholds = training::Task::of(about)->thresholds_for(scores_of(about, logits, truth), {});
  const double chosen = *scores_of(about, logits, truth).metric;
  for (int percent = 1; percent < 100; ++percent) {
    const Tensor given = sigmoid(logits) >= percent / 100.0;
    CHECK((2 * (given * truth).sum() / (given.sum() + truth.sum())).item<double>() <= chosen + 1e-6);
  }
}

TEST_CASE("Tiles give what the whole picture would, at any size") {
  manual_seed(0);
  nn::Conv2d blur(1, 2, 3, {.padding = 1, .padding_mode = PadMode::replicate});
  nn::Checkpoint about = about_task(data::Task::segment, {"0", "1"});
  about.input_shape = {1, 12, 8};
  about.conventions.tiled = true;
  const nn::Predictor predictor(blur, about);
  for (const Shape& size : {Shape{12, 8}, Shape{1, 1}, Shape{5, 30}, Shape{13, 9}, Shape{47, 22}}) {
    const Tensor pictures = randn(size.with(0, 1).with(0, 2));
    CHECK_SUMS(predictor(pictures), blur(pictures), 1e-5);
  }
  CHECK_ERROR(predictor(zeros({1, 3, 12, 8})), "(1, 12, 8)", "(3, 12, 8)");
}

TEST_CASE("A long sound's output is the mean over tiles that overlap by half") {
  nn::Sequential level(nn::AdaptiveAvgPool1d(1), nn::Flatten());
  nn::Checkpoint about = about_task(data::Task::regress, {"level"});
  about.input_shape = {1, 4};
  about.conventions = {.sample_rate = 8, .tiled = true};
  const nn::Predictor predictor(level, about);
  const Tensor sound = tensor({{0.0F, 0.0F, 0.0F, 0.0F, 4.0F, 4.0F, 8.0F, 8.0F}});
  std::string heard;
  predictor.each_tile(sound,
                      [&](const Shape& start, const Tensor& y) { heard += text(start[0], ':', y.item<int>(), ' '); });
  CHECK(heard == "0:0 2:2 4:6 ");
  CHECK_CLOSE(predictor(sound.unsqueeze(0)), tensor({{8.0 / 3}}), 1e-6);
  CHECK(predictor(ones({1, 1, 3})).item<double>() == 0.75);  // Silence follows a short one.
}

TEST_CASE("A random tile has its own mask, and none where the picture has ended") {
  manual_seed(0);
  const Tensor mask = arange(60).reshape({1, 3, 20});
  const training::RandomTiles tiles(std::make_shared<data::TensorDataset>(mask.unsqueeze(1).to(float32), mask),
                                    {1, 4, 2}, true, false);
  CHECK(tiles.size() == 2);
  std::set<Index> starts;
  for (int draw = 0; draw < 200; ++draw) {
    const auto [input, target] = tiles.get(draw % 2);
    REQUIRE((input[0].slice(0, 0, 3) == target.slice(0, 0, 3)).all().item<bool>());
    REQUIRE((target[3] == data::ignored_pixel).all().item<bool>());
    starts.insert(target.at<Index>({0, 0}));
  }
  CHECK(starts.size() == 19);
}

TEST_CASE("Regression learns in any units, and predicts in them") {
  manual_seed(0);
  const Tensor x = randn({200, 2});
  const Tensor y = x * tensor({5000.0F, 0.001F}) + tensor({1e6F, 0.0F});
  nn::Linear model(2, 2);
  const nn::FitResult run =
      nn::fit(model, data::TensorDataset(x, y),
              {.epochs = 30, .lr = 0.1, .weight_decay = 0, .task = data::Task::regress, .quiet = true});
  CHECK_CLOSE(run.predictor(tensor({{1.0F, 2.0F}})), tensor({{1'005'000.0, 0.002}}), 1e-3);
  CHECK(run.history.back().at("validation_rmse") < 5);
  nn::Linear too_wide(2, 3);
  CHECK_ERROR(nn::fit(too_wide, data::TensorDataset(x, y), {.task = data::Task::regress}), "gives (3)", "shape (2)");
}

TEST_CASE("A stopped run of each task ends with the same bits") {
  manual_seed(0);
  const Tensor x = randn({60, 2, 4});
  const Tensor rows = x.mean(2);
  for (const auto& [task, targets] :
       {std::pair(data::Task::regress, 50 * rows), std::pair(data::Task::multilabel, (rows > 0).to(float32)),
        std::pair(data::Task::segment, x.argmax(1))}) {
    INFO(data::name_of(task));
    const data::TensorDataset examples(x, targets);
    const TemporaryFolder folder;
    const auto train = [&, task = task](const char* name, Index stop_at) {
      manual_seed(1);
      nn::Sequential model(nn::Conv1d(2, 2, task == data::Task::segment ? 1 : 4));
      if (task != data::Task::segment) model.push_back(nn::Flatten());
      const auto stop = [=](Index step, double) { step == stop_at ? void(std::raise(SIGINT)) : void(); };
      return nn::fit(model, examples,
                     {.epochs = 4,
                      .batch_size = 10,
                      .validation = 0.5,
                      .seed = 0,
                      .task = task,
                      .on_step = stop,
                      .out = folder.path / name,
                      .resume = true,
                      .quiet = true})
          .validation->metric;
    };
    const std::optional<double> whole = train("whole", 0);
    CHECK_THROWS_AS(train("parts", 8), nn::Stopped);
    CHECK(train("parts", 0) == whole);
    for (const char* file : {"metrics.jsonl", "best.safetensors"})
      CHECK(contents(folder.path / "parts" / file) == contents(folder.path / "whole" / file));
    CHECK(nn::Checkpoint::load(folder.path / "parts/best.safetensors").thresholds.size() ==
          (task == data::Task::multilabel ? 2 : 0));
  }
}
