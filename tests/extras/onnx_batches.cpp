// A file that fixes its batch size must give, for any larger input, what its own batches give one by one.
#include "onnx_graphs.hpp"

namespace {

// A node that reads `from` and perhaps an earlier tensor, along any axis of three.
void add_random_node(onnx::Model& graph, Dice& dice, const std::string& from, const std::string& to) {
  const std::string earlier =
      graph.nodes.empty() ? "x" : graph.nodes[dice.between(0, std::ssize(graph.nodes) - 1)].outputs[0];
  const Index axis = dice.between(-3, 2);
  const auto given = [&](const Tensor& value) {
    graph.initializers.push_back({text('c', graph.initializers.size()), value});
    return graph.initializers.back().name;
  };
  const auto sizes = [&](Index least) {
    return onnx::Ints{dice.between(least, 2), dice.between(least, 2), dice.between(least, 2)};
  };
  const auto list = [&](const onnx::Ints& values) { return given(integers(values)); };
  const std::vector<onnx::Node> choices{
      {dice.pick({"Softmax", "LpNormalization", "Flatten"}), {from}, {to}, {{"axis", axis}}},
      {"ReduceMax", {from}, {to}, {{"axes", onnx::Ints{axis}}, {"keepdims", dice.between(0, 1)}}},
      {"ReduceSum", {from}, {to}, {{"keepdims", dice.between(0, 1)}}},
      {dice.pick({"Add", "Max", "MatMul", "Gemm"}), {from, earlier}, {to}},
      {dice.pick({"Mul", "MatMul"}), {from, given(randn(sizes(1)))}, {to}},
      {dice.pick({"MatMul", "Gemm"}), {given(randn({2, 2})), from}, {to}},
      {"Gemm",
       {from, given(randn({2, 2})), given(randn({dice.between(1, 2), 2}))},
       {to},
       {{"transA", dice.between(0, 1)}}},
      {"LayerNormalization", {from, given(randn({2}))}, {to}, {{"axis", axis}, {"epsilon", 1.0}}},
      {"Concat", {from, dice.one_in(2) ? earlier : given(randn(sizes(1)))}, {to}, {{"axis", axis}}},
      {"Transpose", {from}, {to}, {{"perm", dice.pick<onnx::Ints>({{0, 2, 1}, {1, 0, 2}, {2, 1, 0}, {1, 0}})}}},
      {"Reshape", {from, list(dice.pick<onnx::Ints>({{-1}, {}, {2, -1}, {-1, 2, 1}, {0, -1}, {1, 2, -1}}))}, {to}},
      {dice.pick({"Squeeze", "Unsqueeze"}), {from, list({axis})}, {to}},
      {"Squeeze", {from}, {to}},
      {"Slice", {from, list({dice.between(-1, 0)}), list({2}), list({axis})}, {to}},
      {"Gather", {from, list({-1, 0})}, {to}, {{"axis", axis}}},
      {"CumSum", {from, given(tensor(axis))}, {to}},
      {dice.pick({"Tile", "Expand"}), {from, list(sizes(1))}, {to}},
      {"Resize", {from, "", "", list(sizes(1))}, {to}, {{"mode", "linear"}}},
      {"Resize", {from, "", given(integers(sizes(1)).to(float32))}, {to}},
      {"Pad", {from, list({dice.between(0, 1), 1, 0, dice.between(0, 1), 0, 1})}, {to}},
  };
  graph.nodes.push_back(choices[dice.between(0, std::ssize(choices) - 1)]);
}

}  // namespace

TEST_CASE("no sample changes another's answer in a graph that is made for one") {
  const auto scales = parsed(graph_with({{"ReduceMax", {"x"}, {"most"}, {{"keepdims", 0}}},
                                         {"Greater", {"most", "one"}, {"is_raw"}},
                                         {"Div", {"x", "white"}, {"scaled"}},
                                         {"Where", {"is_raw", "scaled", "x"}, {"y"}}},
                                        {{"one", tensor(1.0F)}, {"white", tensor(255.0F)}}, Shape{1, 2}));
  const Tensor x = tensor({{0.0F, 1.0F}, {255.0F, 0.0F}, {0.5F, 0.25F}});
  const Tensor y = tensor({{0.0F, 1.0F}, {1.0F, 0.0F}, {0.5F, 0.25F}});
  CHECK_CLOSE(scales(x), y, 1e-6);
  CHECK_CLOSE(nn::compile(scales)(x), y, 1e-6);

  const auto slices = parsed(graph_with({{"Slice", {"x", "zero", "two", "zero"}, {"y"}}},
                                        {{"zero", integers({0})}, {"two", integers({2})}}, Shape{1, 2}));
  CHECK_CLOSE(slices(x), x, 0);
}

TEST_CASE("random graphs with a fixed batch size give what separate batches give") {
  Dice dice{{23}};
  int compared = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Index fixed = dice.between(1, 2);
    onnx::Model graph = graph_with({}, {{"rows", integers({fixed, -1})}}, Shape{fixed, 2, 2});
    std::string last = "x";
    for (Index n = dice.between(1, 3); n > 0; --n)
      add_random_node(graph, dice, std::exchange(last, text('t', n)), text('t', n));
    graph.nodes.push_back({"Reshape", {last, "rows"}, {"y"}});
    const nn::OnnxModel model = parsed(graph);
    const Tensor x = randn({3 * fixed, 2, 2});
    std::vector<Tensor> separate;
    try {
      for (const Tensor& batch : split(x, fixed)) separate.push_back(model(batch));
    } catch (const Error&) {
      continue;  // Its shapes do not fit each other.
    }
    INFO("trial " << trial);
    CHECK_CLOSE(model(x), cat(separate), 1e-5, 1);
    ++compared;
    try {
      const Tensor y = model(x.slice(0, 0, 2 * fixed + 1));
      CHECK_CLOSE(y, cat(separate).slice(0, 0, 2 * fixed + 1), 1e-5, 1);
    } catch (const Error& error) {
      CHECK(text(error.what()).find("made for batches of 2") != std::string::npos);
    }
  }
  CHECK(compared > 1500);
}

TEST_CASE("a graph that mixes its fixed batch runs a batch of that size at a time") {
  const auto model = parsed(graph_with({{"Softmax", {"x"}, {"y"}, {{"axis", 0}}}}, {}, Shape{2, 3}));
  const Tensor x = randn({6, 3});
  CHECK_CLOSE(model(x), softmax(x.reshape({3, 2, 3}), 1).reshape({6, 3}), 1e-6);
  CHECK_ERROR(model(randn({5, 3})), "m.onnx", "batches of 2", "one of 5");
  const auto sums = parsed(graph_with({{"ReduceSum", {"x"}, {"y"}}}, {}, Shape{2, 3}));
  CHECK_ERROR(sums(x), "m.onnx", "gives (1, 1)", "cannot take 6");
}

TEST_CASE("batch norm measures all samples, also behind a node that takes them one by one") {
  nn::OnnxModel model = parsed(graph_with({{"ReduceMax", {"x"}, {"most"}},
                                           {"Sub", {"x", "most"}, {"u"}},
                                           {"BatchNormalization", {"u", "one", "zero", "zero", "one"}, {"y"}}},
                                          {{"one", ones({2})}, {"zero", zeros({2})}}, Shape{1, 2}));
  model.train();
  const Tensor x = randn({5, 2});
  const Tensor u = x - x.amax(1, true);
  CHECK_CLOSE(model(x), (u - u.mean(0)) / sqrt(u.var(0, {.correction = 0}) + 1e-5), 1e-5, 1);
}
