// Users' own ops, and models with several inputs and outputs, go out as ONNX.
#include "own_ops.hpp"
#include "several.hpp"
#include "support.hpp"

namespace {

struct WrongFormula : own::GradientInOps {
  static Tensor formula(const std::vector<Tensor>& in) { return in[0] * in[0]; }
};

struct RightIfPositive : own::GradientInOps {
  static Tensor formula(const std::vector<Tensor>& in) { return pow(abs(in[0]), 3); }
};

}  // namespace

TEST_CASE("a user's op goes out as its formula, which must give its value") {
  const TemporaryFolder folder;
  const auto path = folder.path / "m.onnx";
  const auto save = [&](Tensor (*op)(const Tensor&)) {
    return nn::save_onnx(path, nn::Sequential(nn::Tanh(), op), randn({2, 3}));
  };
  const Tensor x = randn({5, 3});
  for (const auto op :
       {own::cube<own::WithFormula<own::ValueOnly>>, own::cube<own::WithFormula<own::GradientInLoops>>}) {
    CHECK(save(op).empty());
    CHECK_CLOSE(nn::load_onnx(path)->forward(x), pow(tanh(x), 3), 1e-5);
  }
  CHECK_ERROR(save(own::cube<own::GradientInOps>), "cube in layer 1", "formula");
  CHECK_ERROR(save(own::cube<own::ValueOnly>), "cube", "layer 1");
  CHECK_ERROR(save(own::cube<WrongFormula>), "cube", "differs from its value");
  CHECK_ERROR(nn::save_onnx(path, nn::Lambda(own::cube<RightIfPositive>), stack({ones({3}), -ones({3})})), "differs");
  CHECK_ERROR(nn::save_onnx(path, nn::Lambda(own::cube<WrongFormula>), zeros({1, 3})), "differs");

  save([](const Tensor& v) {
    return record("straight_through", {v}, round(v.detach()), [](const Tensor& g) { return std::vector{g}; });
  });
  CHECK_CLOSE(nn::load_onnx(path)->forward(x), round(tanh(x)), 0);
}

TEST_CASE("an export normalises each input as fit does, and leaves out an output that is only for training") {
  struct Product : nn::Module {
    std::pair<Tensor, Tensor> forward(const Tensor& a, const Tensor& b) {
      return {a * b, is_training() ? a : Tensor()};
    }
  } model;
  const TemporaryFolder folder;
  const Tensor a = randn({3, 2}), b = randn({3, 2});
  nn::save_onnx(folder.path / "m.onnx", model, {a, b}, {.normalization = {{1}, {2}}});
  const std::vector<Tensor> outputs = nn::load_onnx(folder.path / "m.onnx")->run({a, b});
  REQUIRE(outputs.size() == 1);
  CHECK_CLOSE(outputs[0], (a - 1) * (b - 1) / 4, 1e-5, 1);
}

TEST_CASE("several inputs and outputs go out with a free batch size, and shared weights once") {
  const TemporaryFolder folder;
  const auto path = folder.path / "m.onnx";
  Twins model;
  const Tensor example = zeros({1, 2, 6, 6}), mask = rand({6, 6}) > 0.3;
  CHECK(nn::save_onnx(path, model, {example, example, mask}, {.output_names = {"distance", "classes"}}).empty());
  const auto loaded = nn::load_onnx(path);
  CHECK(loaded->inputs().at(1).name == "input_1");
  CHECK(loaded->inputs().at(1).shape == Shape{-1, 2, 6, 6});
  CHECK(loaded->inputs().at(2).shape == Shape{6, 6});
  CHECK(loaded->outputs().at(1).name == "classes");
  CHECK(loaded->outputs().at(1).shape == Shape{-1, 3});
  CHECK(loaded->parameters().size() == model.parameters().size());

  model.eval();
  const Tensor left = randn({5, 2, 6, 6}), right = randn({5, 2, 6, 6});
  const auto [distance, classes] = model.forward(left, right, ~mask);
  const std::vector<Tensor> outputs = loaded->run({left, right, ~mask});
  CHECK_SUMS(outputs.at(0), distance, 1e-4);
  CHECK_SUMS(outputs.at(1), classes, 1e-4);

  CHECK_ERROR(nn::save_onnx(path, model, example), "Twins", "1 tensor");
  CHECK_ERROR(nn::save_onnx(path, model, {left, right, mask}, {.input_names = {"a"}}), "1 input_names", "3");
  CHECK_ERROR(nn::save_onnx(path, model, {left, right, mask}, {.output_names = {"a", "a"}}), "name of its own", "'a'");
}
