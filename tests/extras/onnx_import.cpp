// The fixtures come from reference/onnx_cases.py.
#include <tarn/core/file.hpp>

#include "onnx_graphs.hpp"

namespace {

const std::filesystem::path onnx_files = sample_files / "onnx";

}  // namespace

TEST_CASE("ONNX operators give what ONNX Runtime does") {
  const TensorMap cases = load_safetensors(onnx_files / "operators.safetensors");
  for (const auto& [key, x] : cases) {
    if (!key.ends_with("/x")) continue;
    const std::string name = key.substr(0, key.size() - 2);
    INFO(name);
    const nn::OnnxModel model = *nn::load_onnx(onnx_files / "operators" / (name + ".onnx"));
    const Tensor& y = cases.at(name + "/y");
    CHECK(model(x).dtype() == y.dtype());
    CHECK_CLOSE(model(x), y, 1e-5, 1);
    if (y.dtype() == int64) CHECK(model(x).to_vector<Index>() == y.to_vector<Index>());
    CHECK_CLOSE(nn::compile(model)(x), y, 1e-5, 1);
  }
}

TEST_CASE("a CNN from either of PyTorch's exporters predicts, compiles and trains as in PyTorch") {
  const TensorMap expected = load_safetensors(onnx_files / "network.safetensors");
  const Tensor x = expected.at("x");
  for (const char* file : {"dynamo.onnx", "script.onnx"}) {
    INFO(file);
    const auto model = nn::load_onnx(onnx_files / file);
    const nn::Compiled compiled(*model);
    CHECK_CLOSE(compiled(x), expected.at("y"), 1e-5, 1);
    CHECK(compiled.why_eager() == fine);
    CHECK(keys_of(model->named_parameters()) ==
          "fc.bias fc.weight mix.bias mix.weight norm.bias norm.weight scale stem.0.bias stem.0.weight");
    CHECK(keys_of(model->named_buffers()) == "norm.running_mean norm.running_var");
    pow((*model)(x), 2).sum().backward();
    for (const auto& [key, parameter] : model->named_parameters())
      CHECK_SUMS(parameter.grad(), expected.at("grad/" + key), 1e-4);

    model->train();
    CHECK_CLOSE((*model)(x), expected.at("training_y"), 1e-5, 1);
    CHECK_CLOSE(model->state_dict().at("norm.running_mean"), expected.at("running_mean"), 1e-5, 1);
    CHECK_ERROR((*model)(zeros({1, 3, 12, 13})), file, "must have shape", "(1, 3, 12, 13)");
    CHECK_ERROR((*model)(zeros({1, 3, 12, 12}, uint8)), "must be float32, got uint8");
  }
}

TEST_CASE("aligned corners follow PyTorch in its files, and ONNX's formula in others") {
  const onnx::Attributes how{{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}};
  onnx::Model graph = graph_with({{"Resize", {"x", "", "scales"}, {"y"}, how}}, {{"scales", tensor({0.625F})}});
  CHECK_CLOSE(parsed(graph)(arange(4, float32)), tensor({0.0, 3 / (4 * 0.625 - 1)}), 1e-6);
  graph.producer = "pytorch";
  CHECK_CLOSE(parsed(graph)(arange(4, float32)), tensor({0.0, 3.0}), 1e-6);
}

TEST_CASE("a graph with several inputs and outputs is reached by run") {
  onnx::Model graph = graph_with(
      {{"Split", {"sum"}, {"y", "z"}}, {"Add", {"x", "w"}, {"sum"}, {{"broadcast", 1}, {"axis", 0}}}}, {}, {}, 6);
  graph.inputs.push_back({"w"});
  graph.outputs.push_back({"z"});
  const auto model = parsed(graph);
  const std::vector<Tensor> outputs = model.run({zeros({2, 2}), tensor({1.0F, 2.0F})});
  CHECK_CLOSE(outputs.at(0), ones({1, 2}), 0);
  CHECK_CLOSE(outputs.at(1), 2 * ones({1, 2}), 0);
  CHECK_ERROR(model(zeros({2, 2})), "2 inputs and 2 outputs", "run");
  CHECK_ERROR(model.run({zeros({2, 2})}), "2 inputs, got 1");
}

TEST_CASE("weights that an exporter merged are apart again, and settings are no parameters") {
  const auto model = parsed(graph_with({{"Identity", {"a"}, {"a.b"}},
                                        {"Clip", {"x", "low"}, {"u"}},
                                        {"BatchNormalization", {"u", "a", "a.b", "a", "a"}, {"v"}},
                                        {"Resize", {"v", "", "scales"}, {"y"}}},
                                       {{"a", ones({2})}, {"low", zeros({})}, {"scales", tensor({1.0F, 1.0F, 2.0F})}}));
  CHECK(keys_of(model.named_parameters()) == "a a_b");
  std::set<const void*> places;
  for (const auto& [key, tensor] : model.named_tensors()) places.insert(tensor.array().bytes());
  CHECK(places.size() == 4);
}

TEST_CASE("an If runs the branch that a shape or a sample's values choose, and the weights in it train") {
  const auto branch = [](const std::vector<onnx::Node>& nodes, const std::vector<onnx::Initializer>& weights = {}) {
    onnx::Model inner = graph_with(nodes, weights);
    inner.outputs = {{"z"}};
    return std::make_shared<const onnx::Model>(inner);
  };
  const Tensor weight = randn({2, 2});
  const onnx::Attributes branches{{"then_branch", branch({{"MatMul", {"x", "w"}, {"z"}}}, {{"w", weight}})},
                                  {"else_branch", branch({{"Add", {"x", "w"}, {"z"}}}, {{"w", tensor(5.0F)}})}};
  const auto with_condition_on = [&](const char* op, const Tensor& bound, const Shape& input) {
    return parsed(graph_with({{op, {"x"}, {"n"}}, {"Greater", {"n", "bound"}, {"c"}}, {"If", {"c"}, {"y"}, branches}},
                             {{"bound", bound}}, input));
  };
  const Tensor x = tensor({{1.0F, 2.0F}, {-3.0F, 1.0F}});
  const nn::OnnxModel by_shape = with_condition_on("Size", tensor(2), {-1, 2});
  CHECK_SUMS(nn::compile(by_shape)(x), matmul(x, weight), 1e-6);
  CHECK_CLOSE(by_shape(x.slice(0, 0, 1)), tensor({{6.0F, 7.0F}}), 0);
  CHECK_SUMS(nn::OnnxModel::from_outline(by_shape.outline(), by_shape.state_dict(), "")(x), matmul(x, weight), 1e-6);

  const nn::OnnxModel by_values = with_condition_on("ReduceSum", tensor(0.0F), {1, 2});
  CHECK_SUMS(by_values(x), stack({matmul(x[0], weight), x[1] + 5}), 1e-6);
  by_values(x).sum().backward();
  REQUIRE(by_values.parameters().size() == 1);
  CHECK_CLOSE(by_values.parameters()[0].grad(), tensor({{1.0F, 1.0F}, {2.0F, 2.0F}}), 0);

  onnx::Branch nested = branch({{"Det", {"x"}, {"z"}}});
  const auto around = [&] {
    return onnx::Attributes{{"then_branch", nested}, {"else_branch", branch({{"Neg", {"x"}, {"z"}}})}};
  };
  CHECK_ERROR(parsed(graph_with({{"If", {"x"}, {"y"}, around()}})), "does not support Det");
  CHECK_ERROR(parsed(graph_with({{"If", {"x"}, {"y"}}})), "If with no then_branch");
  for (int depth = 0; depth < 16; ++depth) nested = branch({{"If", {"x"}, {"z"}, around()}});
  CHECK_ERROR(parsed(graph_with({{"If", {"x"}, {"y"}, around()}})), "nested more than 16");
}

TEST_CASE("a Cast to a half type rounds as that type does, and lets the gradient through") {
  const auto cast = [](Index to) { return parsed(graph_with({{"Cast", {"x"}, {"y"}, {{"to", to}}}})); };
  const Tensor x = tensor({2049.0F, 2051.0F, 0.1F, -65519.0F, 65520.0F, 4e-8F, 0.0F}).requires_grad_();
  CHECK_CLOSE(cast(10)(x), tensor({2048.0, 2052.0, 819.0 / 8192, -65504.0, inf, 0x1p-24, 0.0}), 0);
  CHECK_CLOSE(cast(16)(tensor({257.0F, 259.0F, 0x1p100F})), tensor({256.0F, 260.0F, 0x1p100F}), 0);
  cast(10)(x).sum().backward();
  CHECK_CLOSE(x.grad(), ones({7}), 0);
}

TEST_CASE("random operators draw from their distributions, anew for each sample") {
  const auto drawn = [](const char* op, const onnx::Attributes& attributes) {
    return parsed(graph_with({{op, {"x"}, {"y"}, attributes}}, {}, Shape{1, 2}))(
               tensor({{0.0F, std::log(3.0F)}}).repeat({2000, 1}))
        .to(float64);
  };
  const Tensor uniform = drawn("RandomUniformLike", {{"low", 2.0}, {"high", 6.0}});
  CHECK_CLOSE(stack({uniform.min(), uniform.mean(), uniform.max()}), tensor({2.0, 4.0, 6.0}), 0.03);
  const Tensor normal = drawn("RandomNormalLike", {{"mean", 5.0}, {"scale", 2.0}});
  CHECK_CLOSE(stack({normal.mean(), normal.std()}), tensor({5.0, 2.0}), 0.05);
  CHECK_CLOSE(drawn("Multinomial", {}).mean(), tensor(0.75), 0.06);
}

TEST_CASE("a small file that asks for a huge tensor is refused before that is made") {
  const Index side = 40'000;
  const std::vector<onnx::Initializer> sizes{{"square", integers({1, 1, side, side})},
                                             {"margins", integers({0, 0, 0, 0, 0, 0, side, side})},
                                             {"tall", integers({1, 1, side, 1})},
                                             {"wide", integers({1, 1, 1, side})},
                                             {"zero", tensor(0)},
                                             {"one", tensor(1)},
                                             {"many", tensor(side * side)}};
  const onnx::Node column{"Expand", {"x", "tall"}, {"a"}}, row{"Expand", {"x", "wide"}, {"b"}};
  const onnx::Ints two_sides{side, side};
  const std::vector<std::vector<onnx::Node>> graphs{
      {{"ConstantOfShape", {"square"}, {"c"}}, {"Add", {"x", "c"}, {"y"}}},
      {{"Expand", {"x", "square"}, {"c"}}, {"Relu", {"c"}, {"y"}}},
      {{"Tile", {"x", "square"}, {"y"}}},
      {{"Pad", {"x", "margins"}, {"y"}}},
      {{"Resize", {"x", "", "", "square"}, {"y"}}},
      {{"Range", {"zero", "many", "one"}, {"y"}}},
      {{"RandomNormal", {}, {"y"}, {{"shape", two_sides}}}},
      {{"Conv", {"x", "x"}, {"y"}, {{"pads", onnx::Ints{0, 0, side, side}}}}},
      {{"ConvTranspose", {"x", "x"}, {"y"}, {{"output_shape", two_sides}}}},
      {column, row, {"Mul", {"a", "b"}, {"y"}}},
      {column, row, {"MatMul", {"a", "b"}, {"y"}}},
  };
  release_cached_memory();
  const Index before = memory_stats().peak_bytes;
  for (const std::vector<onnx::Node>& nodes : graphs) {
    INFO(nodes.back().op);
    CHECK_ERROR(parsed(graph_with(nodes, sizes))(ones({1, 1, 1, 1})), "m.onnx", "too large", "limit");
  }
  const Shape huge{1, 1, side, side};
  CHECK_ERROR(parsed(graph_with({{"Relu", {"x"}, {"y"}}}, {}, huge)).table(huge), "m.onnx", "too large", "limit");
  CHECK(memory_stats().peak_bytes - before < 10'000'000);
}

TEST_CASE("all that is unsupported in an ONNX file is refused in one message") {
  const onnx::Model graph = graph_with({{"Det", {"x"}, {"a"}},
                                        {"Relu", {"a"}, {"b"}, {{"slope", 1.0}}},
                                        {"Pad", {"b", "b"}, {"c"}, {{"mode", "mirror"}}},
                                        {"MaxPool", {"c"}, {"d"}, {{"strides", onnx::Ints{0}}}},
                                        {"Conv", {"d"}, {"e"}, {{"group", 1.5}}},
                                        {"LayerNormalization", {"e", "e"}, {"f", "y"}}},
                                       {}, {}, 5);
  CHECK_ERROR(parsed(graph), "m.onnx", "Det", "Relu with the attribute slope", "Pad with mode=mirror",
              "MaxPool with no kernel_shape", "strides=[0]", "Conv with 1 inputs", "another type of group",
              "LayerNormalization with 2 outputs", "opset 5");
}

TEST_CASE("a damaged ONNX file is refused") {
  CHECK_ERROR(parsed(graph_with({{"Relu", {"z"}, {"y"}}, {"Relu", {"y"}, {"z"}}})), "m.onnx", "cycle");
  CHECK_ERROR(parsed(graph_with({{"Relu", {"z"}, {"y"}}})), "'z', which nothing makes");
  CHECK_ERROR(parsed(graph_with({{"Relu", {"x"}, {"y"}}, {"Relu", {"x"}, {"y"}}})), "'y' twice");
  CHECK_ERROR(nn::load_onnx(sample_files / "rgb.png"), "rgb.png", "ONNX");
  const std::string whole = core::read_file(onnx_files / "script.onnx");
  for (std::size_t size = 0; size < whole.size(); size += size + 20 < whole.size() ? 17 : 1)
    CHECK_ERROR(nn::OnnxModel::parse(whole.substr(0, size), "cut.onnx"), "cut.onnx");

  const TemporaryFolder folder;
  std::filesystem::resize_file(folder.put("huge.onnx", whole), std::uintmax_t{1} << 31);
  CHECK_ERROR(nn::load_onnx(folder.path / "huge.onnx"), "huge.onnx", "2 GiB");
}

TEST_CASE("an ONNX model's weights must lie in its folder, whole") {
  const TemporaryFolder folder;
  const auto with_weights = [&](const std::string& location, const Shape& shape = {2}) {
    const onnx::Model graph = graph_with({{"Add", {"x", "w"}, {"y"}}}, {{"w", zeros({}).expand(shape), location}});
    return nn::load_onnx(folder.put("model/m.onnx", onnx::write_model(graph)));
  };
  const Tensor values = tensor({1.0F, 2.0F});
  const auto outside = folder.put("secret", core::bytes_of(values.array()));
  folder.put("model/data/w", core::bytes_of(values.array()));
#ifdef _WIN32  // There only administrators can make links.
  const std::string other_way = R"(data\..\..\secret)";
#else
  const std::string other_way = "link";
  std::filesystem::create_symlink(outside, folder.path / "model/link");
#endif
  CHECK_CLOSE(with_weights("data/w")->forward(zeros({2})), values, 0);
  for (const std::string& path : {outside.string(), text("../secret"), text("data/../../secret"), other_way})
    CHECK_ERROR(with_weights(path), path, "must lie in the model's folder");
  CHECK_ERROR(with_weights("lost"), "'lost'", "no such file");
  CHECK_ERROR(with_weights("data/w", {1 << 30, 1 << 20}), "8 bytes", "cut off");
}
