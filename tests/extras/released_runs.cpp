// Files that the release 51a912a wrote. Each stopped run has beside it, in finished.safetensors, the last weights that
// the same release reached without a stop; the figures below are those of that run.
#include "training_support.hpp"

namespace {

std::filesystem::path copy_of_run(const std::string& name, const TemporaryFolder& folder) {
  for (const auto& file : std::filesystem::directory_iterator(sample_files / name))
    folder.put(file.path().filename().string(), contents(file.path()));
  return folder.path;
}

void check_finished(const std::filesystem::path& run) {
  check_same_weights(nn::Checkpoint::load(run / "last.safetensors").weights,
                     load_safetensors(run / "finished.safetensors"), 1e-3);
}

}  // namespace

TEST_CASE("A released checkpoint of format 2 gives PyTorch's outputs for its weights") {
  const nn::Predictor predictor(sample_files / "checkpoint-v2.safetensors");
  CHECK(predictor.about().classes == std::vector<std::string>{"dark", "light"});
  CHECK(predictor.about().labels == std::vector<std::string>{"0", "1"});
  const Tensor pictures = (arange(32, int64) * 8).to(uint8).reshape({2, 1, 4, 4});
  CHECK_SUMS(predictor(pictures), tensor({{0.62865056, -3.29501902}, {-1.17622587, 1.00210636}}), 1e-5);
}

TEST_CASE("A released run that was stopped in the middle of an epoch resumes to its end") {
  const TemporaryFolder folder;
  const std::filesystem::path run = copy_of_run("stopped-run-json", folder);
  auto [checkpoint, options] = nn::SavedRun::load(run);
  REQUIRE(checkpoint.training.value().step == 17);  // An epoch has 7.
  options.quiet = true;
  const nn::FitResult result =
      nn::fit(*checkpoint.build(), data::open(sample_files / "stopped-run/table.csv"), options);
  REQUIRE(result.history.size() == 4);
  CHECK(contents(run / "metrics.jsonl").starts_with(contents(sample_files / "stopped-run-json/metrics.jsonl")));
  CHECK(std::abs(result.history[2].at("train_accuracy") - 164.0 / 224) < 1e-6);
  check_finished(run);
}

TEST_CASE("A released run with a metric of its own, and targets that a flip left alone, resumes to its end") {
  const TemporaryFolder folder;
  const std::filesystem::path run = copy_of_run("stopped-run-own-parts", folder);
  const Tensor signals = ((arange(96, float32) - 48) / 64).reshape({24, 1, 4});
  nn::Sequential model(nn::Flatten(), nn::Linear(4, 1));
  const nn::Metric error{"error", [](const Tensor& y, const Tensor& target) { return abs(y - target); }, false};
  std::vector<nn::Metrics> history;
  const std::string warnings = warnings_of([&] {
    history = nn::fit(model, data::TensorDataset(signals, signals.sum(2)),
                      {.metric = error, .out = run, .resume = true, .quiet = true})
                  .history;
  });
  CHECK(warnings.find("targets that stay") != std::string::npos);
  REQUIRE(history.size() == 3);
  CHECK(std::abs(history[1].at("train_error") - 0.6128912) < 1e-5);
  check_finished(run);
}
