// Compiled models with several inputs and outputs, beside the same models run eagerly.
#include "several.hpp"
#include "support.hpp"

namespace {

struct ScaledSum : nn::Module {
  static std::vector<Tensor> forward(const std::vector<Tensor>& inputs, double factor) {
    const Tensor sum = (inputs[0] + inputs[1]) * factor;
    return {sum, sum.slice(1, 0, 1), inputs[0]};
  }
};

}  // namespace

TEST_CASE("a compiled model with several inputs and outputs trains as the model does") {
  Twins model, eager;
  eager.load_state_dict(model.state_dict());
  const auto fast = nn::compile(model);
  for (int step = 0; step < 2; ++step) {
    const Tensor left = randn({4, 2, 6, 6}), right = randn({4, 2, 6, 6}), mask = rand({6, 6}) > 0.3;
    const auto [distance, classes] = fast(left, right, mask);
    const auto [expected_distance, expected_classes] = eager.forward(left, right, mask);
    CHECK_SUMS(distance, expected_distance, 1e-4);
    CHECK_SUMS(classes, expected_classes, 1e-4);
    (distance.sum() + classes.sum()).backward();
    (expected_distance.sum() + expected_classes.sum()).backward();
  }
  CHECK_SUMS(model.body.parameters()[0].grad(), eager.body.parameters()[0].grad(), 1e-3);
  for (const auto& [key, value] : eager.state_dict()) CHECK_SUMS(model.state_dict().at(key), value, 1e-4);
}

TEST_CASE("each input of a compiled model is data, so all its branches are fused in one graph") {
  Twins model;
  model.eval();
  const NoGrad no_grad;
  const auto fast = nn::compile(model);
  const nn::Forward on_lists = nn::compile(nn::forward_of(model));
  for (int call = 0; call < 2; ++call) {
    const Tensor left = randn({16, 2, 6, 6}), right = randn({16, 2, 6, 6}), mask = rand({6, 6}) > 0.3;
    const auto [distance, classes] = model.forward(left, right, mask);
    CHECK_SUMS(fast(left, right, mask).first, distance, 1e-4);
    CHECK_SUMS(on_lists({left, right, mask}).at(1), classes, 1e-4);
    CHECK(mentions(fast.graph(), "Conv2d+batch_norm+relu(x1)"));
    CHECK(fast.why_eager().empty());
    CHECK(fast.graph_count() == 1);
  }
  const Tensor same = randn({2, 2, 6, 6});
  CHECK_CLOSE(fast(same, same, ones({}, boolean)).first, zeros({2}), 1e-5, 1);
  CHECK_ERROR(on_lists({same, same}), "Twins", "2 tensors");
}

TEST_CASE("as a function of lists, a Layer keeps its own forward, and any module notices a forgotten layer") {
  struct Both : nn::Layer {
    Tensor forward(const Tensor& x) const override { return x + 1; }
    static Tensor forward(const std::vector<Tensor>& all) { return stack(all).sum(0); }
  } both;
  CHECK_CLOSE(nn::forward_of(both)({ones({2})}).at(0), full({2}, 2), 0);
  CHECK_CLOSE(nn::forward_of(both)({ones({2}), ones({2}), ones({2})}).at(0), full({2}, 3), 0);

  struct Forgetful : nn::Module {
    nn::Dropout dropout{0.5};
    Tensor forward(const Tensor& a, const Tensor& b) const { return dropout(a + b); }
  } forgetful;
  forgetful.eval();
  CHECK_ERROR(nn::forward_of(forgetful)({ones({2}), ones({2})}), "Forgetful", "Dropout", "add");
}

TEST_CASE("a compiled module takes other arguments too, and its outputs share memory as they do eagerly") {
  auto model = std::make_unique<ScaledSum>();
  const auto fast = nn::compile(*model);
  const std::vector inputs{ones({32, 3}), ones({32, 3})};
  const std::vector<Tensor> first = fast(inputs, 2.0), second = fast.forward(inputs, 3.0);
  CHECK_CLOSE(first[0], full({32, 3}, 4), 0);
  second[1].copy_(0);
  CHECK_CLOSE(second[0], tensor({0.0F, 6.0F, 6.0F}).expand({32, 3}), 0);
  CHECK(second[2].is(inputs[0]));
  model.reset();
  CHECK_ERROR(fast(inputs, 1.0), "compile", "has ended");
}
