// What is written is read back here. onnx/check.py runs the same cases in ONNX Runtime.
#include <tarn/core/file.hpp>

#include "onnx/export_cases.hpp"
#include "support.hpp"

namespace {

struct RoundTrip {
  RoundTrip(const nn::Layer& layer, const Tensor& x, const nn::OnnxOptions& options = {})
      : notes(joined(nn::save_onnx(folder.path / "m.onnx", layer, x, options))),
        loaded(nn::load_onnx(folder.path / "m.onnx")) {}

  TemporaryFolder folder;
  std::string notes;
  std::unique_ptr<nn::OnnxModel> loaded;
};

}  // namespace

TEST_CASE("ops and pooling layers go out as ONNX, and come back with PyTorch's values") {
  for (const ExportCase& each : export_cases()) {
    INFO(each.name);
    CHECK_CLOSE(RoundTrip(*each.layer, each.x).loaded->forward(each.x), each.y, 2e-5, 1);
  }
}

TEST_CASE("LP pooling goes out with its guard against overflow") {
  for (const double p : {16.0, 2.0, 7.0, -16.0}) {
    const Tensor values = tensor({1e3F, -1e30F, 1e-30F, 0.0F}).reshape({1, 4, 1, 1});
    const Tensor x = values.expand({1, 4, 2, 2}).contiguous();
    const Tensor y = (p == 7 ? values : abs(values)) * std::pow(4, 1 / p);
    INFO(p);
    CHECK_CLOSE(RoundTrip(nn::LPPool2d(p, 2), x).loaded->forward(x), y, 1e-5);
  }
}

TEST_CASE("a network goes out in eval mode, with its keys and a free batch size, and stays as it was") {
  const auto model = example_model("resnet8");
  model->forward(randn({4, 3, 32, 32}));
  const data::Normalization normalization{{1, 2, 3}, {2}};
  const RoundTrip trip(*model, zeros({1, 3, 32, 32}), {normalization, {{"licence", "MIT"}}});
  CHECK(model->is_training());
  CHECK(trip.notes.empty());
  CHECK(trip.loaded->metadata().at("licence") == "MIT");
  CHECK(trip.loaded->inputs().at(0).shape == Shape{-1, 3, 32, 32});
  CHECK(trip.loaded->outputs().at(0).shape == Shape{-1, 10});
  CHECK(trip.loaded->parameters().size() == model->parameters().size());
  for (const auto& [key, value] : trip.loaded->state_dict()) CHECK_CLOSE(value, model->state_dict().at(key), 0);
  model->eval();
  const Tensor x = randn({7, 3, 32, 32});
  CHECK_SUMS(trip.loaded->forward(x), model->forward(normalization(x)), 1e-5);
}

TEST_CASE("the batch size is free wherever a forward uses it, or a note says why not") {
  const nn::Lambda uses_it([](const Tensor& x) {
    const Tensor wide = cat({x, ones({x.size(0), 2}), x.mean(0, true).expand(x.shape())}, 1);
    const auto [values, indices] = max_pool1d_with_indices(wide.reshape({x.size(0), 2, 4}), 2);
    return max_unpool1d(values, indices, 2).reshape({2 * x.size(0), 4}).slice(0, 0, 2 * x.size(0) - 1);
  });
  const RoundTrip free(uses_it, randn({1, 3}));
  CHECK(free.notes.empty());
  for (const Tensor& x : {randn({1, 3}), randn({11, 3})}) CHECK_CLOSE(free.loaded->forward(x), uses_it(x), 1e-6, 1);

  const nn::Lambda halves([](const Tensor& x) { return x.slice(0, 0, x.size(0) / 2 + 1); });
  const RoundTrip fixed(halves, randn({4, 3}));
  CHECK(fixed.notes.find("only inputs of shape (4, 3)") != std::string::npos);
  CHECK(fixed.loaded->inputs().at(0).shape == Shape{4, 3});
}

TEST_CASE("a model of tarn's own is never taken to have its channels last") {
  const nn::Lambda turns([](const Tensor& x) { return x.transpose(1, 2); });
  CHECK(RoundTrip(turns, zeros({1, 2, 20})).loaded->for_examples().inputs().at(0).shape == Shape{-1, 2, 20});
}

TEST_CASE("dropout is left out, and fractional pooling gets its evaluation regions") {
  const auto pool = [](bool fixed) {
    return nn::FractionalMaxPool2d(2, {.output_size = {5, 4}, .deterministic_eval = fixed});
  };
  const nn::Sequential model(nn::Dropout(), pool(false), [](const Tensor& x) { return dropout(x); });
  const Tensor x = randn({3, 2, 9, 7});
  const RoundTrip trip(model, x);
  auto expected = pool(true);
  expected.eval();
  CHECK_CLOSE(trip.loaded->forward(x), expected(x), 0);
  CHECK(trip.notes.find("fractional pooling in layer 1 has fixed regions") != std::string::npos);
  CHECK(trip.notes.find("dropout in layer 2") != std::string::npos);
  CHECK(core::read_file(trip.folder.path / "m.onnx").find("has fixed regions") != std::string::npos);
}

TEST_CASE("what cannot go out as ONNX is named with its layer, and no file is written") {
  const TemporaryFolder folder;
  const auto save = [&](const nn::Layer& model) { return nn::save_onnx(folder.path / "m.onnx", model, rand({2, 3})); };
  const auto huber = [](const Tensor& x) { return smooth_l1_loss(x, x * x, {.reduction = Reduction::none}); };
  CHECK_ERROR(save(nn::Sequential(huber, nn::ReLU(), huber)), "save_onnx", "smooth_l1 in layer 0", "in layer 2");
  CHECK_ERROR(save(nn::Sequential(nn::ReLU(), [](const Tensor& x) { return x * x.sum().item<double>(); })), "item()",
              "in layer 1");
  const nn::Sequential hooked{nn::Tanh(), nn::ReLU()};
  const HookHandle handle = hooked[1].register_forward_hook([](const Tensor&, const Tensor& y) { return y * 2; });
  CHECK_ERROR(save(hooked), "hook on ReLU");
  CHECK_ERROR(save(nn::Linear(4, 2)), "(2, 3)");
  CHECK(std::filesystem::is_empty(folder.path));
}

TEST_CASE("a model that cuts a large batch into parts, or picks samples, does not get a free batch") {
  const nn::Lambda model([](const Tensor& x) {
    std::vector<Tensor> parts;
    for (const Tensor& part : split(x, 16)) parts.push_back(part - part.mean(0, true));
    return cat(parts);
  });
  const TemporaryFolder folder;
  CHECK(mentions(joined(nn::save_onnx(folder.path / "parts.onnx", model, randn({4, 3}))), "cannot be free"));
  const Tensor picks = arange(12);
  const nn::Lambda picking([&](const Tensor& x) { return index_select(x, 0, picks); });
  CHECK(mentions(joined(nn::save_onnx(folder.path / "picks.onnx", picking, randn({12, 3}))), "cannot be free"));
}
