// Whole models as C. They are held to tarn's own values, which other tests hold to PyTorch's.
#include "c_programs.hpp"

namespace {

// With the statistics of some batches, and with factors of both signs, as training leaves them.
void settle_norms(nn::Layer& model, const Tensor& batch) {
  const NoGrad no_grad;
  for (const auto& [key, weight] : model.named_parameters()) {
    if (weight.dim() == 1) weight.copy_(weight + randn_like(weight) * (key.ends_with("weight") ? 0.5 : 0.1));
  }
  for (int step = 0; step < 30; ++step) model(batch);
  model.eval();
}

nn::CReport add_model(CPrograms& programs, const std::string& name, nn::Layer& model, const Shape& sample) {
  const Tensor batch = rand(sample.with(0, 2));
  settle_norms(model, batch);
  const Tensor x = batch.slice(0, 0, 1);
  nn::CReport report = programs.add(name, model, x, model(x), 1e-4);
  INFO(name);
  CHECK(static_cast<double>(report.arena_bytes) <= 1.1 * static_cast<double>(report.peak_bytes));
  return report;
}

std::unique_ptr<nn::Layer> default_model_for(data::Task task, const Shape& sample, Index sample_rate = 0) {
  data::Source source;
  source.classes = {"a", "b", "c"};
  source.shape = sample;
  source.task = task;
  source.conventions.sample_rate = sample_rate;
  return nn::from_json(nn::default_model(source));
}

}  // namespace

TEST_CASE("the benchmark's networks match in C, in an arena near their peak") {
  const std::map<std::string, Shape> networks{
      {"lenet", {1, 28, 28}},    {"vgg", {1, 28, 28}},          {"resnet8", {3, 32, 32}},   {"dscnn", {1, 49, 10}},
      {"signal1d", {1, 8000}},   {"volume3d", {1, 24, 24, 24}}, {"mobilenet", {3, 96, 96}}, {"mixer", {3, 32, 32}},
      {"resnet20", {3, 32, 32}}, {"poolnet", {1, 28, 28}},      {"convgru", {40, 30}},      {"vit", {3, 32, 32}}};
  CPrograms programs;
  std::map<std::string, nn::CReport> reports;
  for (const auto& [name, sample] : networks) {
    std::string json = core::read_file(text(TARN_SOURCE_DIR "/examples/models/", name, ".json"));
    if (const std::size_t at = json.find("\"FractionalMaxPool2d\""); at != std::string::npos)
      json.insert(json.find(',', at), ", \"deterministic_eval\": true");
    reports[name] = add_model(programs, name, *nn::from_json(json), sample);
  }
  programs.run("-O0");

  // A block's output overlaps its input, so two maps and a bit are enough, and for a chain one and a bit.
  CHECK(reports["resnet8"].peak_bytes == 3 * 16 * 32 * 32 * 4);
  CHECK(reports["resnet8"].arena_bytes < 17 * 2 * 32 * 32 * 4);
  CHECK(reports["dscnn"].peak_bytes == 2 * 64 * 25 * 5 * 4);
  CHECK(reports["dscnn"].arena_bytes < 64 * 25 * 7 * 4);
  CHECK(reports["dscnn"].multiply_adds == 25 * 5 * 64 * (40 + 4 * (9 + 64)) + 64 * 12);
  CHECK(reports["dscnn"].flash_bytes == 4 * (64 * (41 + 4 * (10 + 65)) + 65 * 12));
}

TEST_CASE("each task's default model matches in C") {
  using data::Task;
  CPrograms programs;
  add_model(programs, "table", *default_model_for(Task::multilabel, {13}), {13});
  add_model(programs, "table of numbers", *default_model_for(Task::regress, {7}), {7});
  add_model(programs, "signal", *default_model_for(Task::classify, {2, 150}), {2, 150});
  add_model(programs, "picture", *default_model_for(Task::classify, {1, 28, 28}), {1, 28, 28});
  add_model(programs, "photo", *default_model_for(Task::classify, {3, 32, 32}), {3, 32, 32});
  add_model(programs, "count", *default_model_for(Task::regress, {1, 40, 36}), {1, 40, 36});
  add_model(programs, "mask", *default_model_for(Task::segment, {3, 22, 16}), {3, 22, 16});
  add_model(programs, "mask of a sound", *default_model_for(Task::segment, {1, 2000}, 8000), {1, 2000});
  const nn::CReport sound =
      add_model(programs, "sound", *default_model_for(Task::classify, {1, 8000}, 8000), {1, 8000});
  programs.run("-O0");
  // The front end has neither the 258 filters of 256 taps in flash, nor the spectra of all frames in RAM.
  CHECK(sound.layers.at(0).flash_bytes < 4096);
  CHECK(sound.layers.at(0).ram_bytes < 129 * 101 * 4);
}
