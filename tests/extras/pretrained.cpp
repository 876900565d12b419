// The folders are written by reference/hub_models.py.
#include "training_support.hpp"

namespace {

const std::filesystem::path hub_folders = sample_files / "hub";

// The folder of resnet18, with a change to its config.
std::filesystem::path with_config(const TemporaryFolder& folder, const std::string& old_text,
                                  const std::string& new_text) {
  std::string config = contents(hub_folders / "resnet18/config.json");
  folder.put("config.json", config.replace(config.find(old_text), old_text.size(), new_text));
  return folder.put("model.safetensors", contents(hub_folders / "resnet18/model.safetensors")).parent_path();
}

}  // namespace

#ifdef TARN_HAS_PNG
TEST_CASE("A hub's folder gives timm's and transformers' logits for the same picture files") {
  const TensorMap expected = load_safetensors(hub_folders / "logits.safetensors");
  REQUIRE(expected.size() == 5);
  for (const auto& [name, logits] : expected) {
    INFO(name);
    const nn::Predictor predictor(hub_folders / name);
    data::OpenOptions options = predictor.about().open_options();
    options.labelled = false;
    std::vector<Tensor> pictures;
    for (const char* file : {"wide.png", "tall.png"})
      pictures.push_back(data::open(hub_folders / file, options).train.examples->get(0).input);
    CHECK_CLOSE(predictor(stack(pictures)), logits, 1e-4, 1);
  }
  CHECK(nn::load_pretrained(hub_folders / "transformers").classes == std::vector<std::string>{"ant", "bee", "cat"});
}

TEST_CASE("Images that do not fit in `memory` are decoded again, to the same pixels") {
  const TemporaryFolder folder;
  for (int i = 0; i < 40; ++i) folder.put(text(i % 2, '/', i, ".png"), contents(hub_folders / "tall.png"));
  const auto kept_bytes = [&](Index megabytes, Tensor& last) {
    const Index before = memory_stats().live_bytes;
    const data::Source source = data::open(folder.path, {.shape = {3, 200, 200}, .memory = megabytes});
    data::check_images(source);
    const Index kept = memory_stats().live_bytes - before;
    last = source.train.examples->get(39).input;
    return kept;
  };
  Tensor from_file, from_memory;
  const Index within_one = kept_bytes(1, from_file);
  CHECK(within_one > 500'000);
  CHECK(within_one <= 1'000'000);
  CHECK(kept_bytes(10, from_memory) >= Index{40} * 3 * 200 * 200);
  CHECK_CLOSE(from_file, from_memory, 0);
}
#endif

TEST_CASE("A pretrained network gets a new head, and its batch norm trains") {
  const nn::Checkpoint whole = nn::load_pretrained(hub_folders / "resnet18");
  const nn::Checkpoint start = nn::with_new_head(whole, {"dark", "light"});
  const auto model = start.build();
  manual_seed(0);
  const Tensor labels = arange(32) < 16;
  const Tensor pictures = 100 * (rand({32, 3, 40, 40}) + labels.reshape({32, 1, 1, 1}));
  CHECK_CLOSE((*model)(pictures), zeros({32, 2}), 0);
  const nn::FitResult run =
      nn::fit(*model, data::TensorDataset(pictures, labels.to(int64)),
              {.epochs = 80, .pretrained = true, .normalization = start.normalization, .quiet = true});
  CHECK(run.history.back().at("train_accuracy") > 0.9);
  const auto has_changed = [&](const char* key) {
    return !allclose(model->state_dict().at(key), whole.weights.at(key));
  };
  CHECK(has_changed("10.body.1.running_mean"));
  CHECK(has_changed("10.body.0.weight"));
  // With so few pictures, the early layers are frozen, but only while it trains.
  CHECK_FALSE(has_changed("1.running_mean"));
  CHECK_FALSE(has_changed("0.weight"));
  CHECK(model->parameters()[0].requires_grad());
}

TEST_CASE("A hub's folder that tarn cannot build gets an error that says why") {
  const TemporaryFolder folder;
  const auto load = [&](const std::string& old_text, const std::string& new_text) {
    return nn::Predictor(with_config(folder, old_text, new_text));
  };
  for (const char* other : {"convnext_tiny", "resnet50_gn", "resnetv2_50", "efficientnet_b0_gn", "mobilenetv3_rw"})
    CHECK_ERROR(load("resnet18", other), folder.path.string(), other, "resnext", "mobilenetv3_small", "efficientnet_b");
  CHECK_ERROR(load("resnet18", "efficientnet_b0"), "lacks 'conv_stem.weight'");
  CHECK_ERROR(load("\"architecture\"", "\"model_type\""), "model type", "resnet18", "tarn knows");
  CHECK_ERROR(load("{", R"({"model_args": {"output_stride": 8}, )"), "output_stride");
  CHECK_ERROR(load("{", R"({"global_pool": "max", )"), "'max' pooling");
  CHECK_ERROR(load("bicubic", "lanczos"), "lanczos");
  CHECK_ERROR(load("40, 40", "400000, 40"), "2048", "400000");
  CHECK_ERROR(load("0.9", "\"most\""), "crop_pct", "most");
  CHECK_ERROR(load("0.9", "0"), "crop_pct", "0");

  TensorMap weights = load_safetensors(with_config(folder, "{", "{") / "model.safetensors");
  weights["layer1.0.attention.weight"] = ones({3});
  save_safetensors(folder.path / "model.safetensors", weights);
  CHECK_ERROR(nn::load_pretrained(folder.path), "layer1.0.attention.weight", "no place");
  std::filesystem::remove(folder.path / "config.json");
  CHECK_ERROR(nn::Predictor(folder.path), "no config.json", "download");
}
