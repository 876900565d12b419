// The fixtures come from reference/onnx_cases.py.
#include <tarn/core/file.hpp>

#include "../../nn/src/onnx/model.hpp"
#include "support.hpp"

namespace {

const std::filesystem::path onnx_files = sample_files / "onnx";

// From x to y.
onnx::Model graph_with(std::vector<onnx::Node> nodes, std::vector<onnx::Initializer> weights = {},
                       const std::optional<Shape>& input = {}, Index opset = 17) {
  return {.opset = opset,
          .inputs = {{"x", float32, input}},
          .outputs = {{"y"}},
          .initializers = std::move(weights),
          .nodes = std::move(nodes)};
}

nn::OnnxModel parsed(const onnx::Model& model) { return nn::OnnxModel::parse(onnx::write_model(model), "m.onnx"); }

std::string keys_of(const NamedTensors& tensors) {
  std::set<std::string> keys;
  for (const auto& entry : tensors) keys.insert(entry.first);
  return joined(keys, " ");
}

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
    CHECK(compiled.why_eager().empty());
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

TEST_CASE("a graph that mixes its fixed batch runs a batch of that size at a time") {
  const auto model = parsed(graph_with({{"Softmax", {"x"}, {"y"}, {{"axis", 0}}}}, {}, Shape{2, 3}));
  const Tensor x = randn({6, 3});
  CHECK_CLOSE(model(x), softmax(x.reshape({3, 2, 3}), 1).reshape({6, 3}), 1e-6);
  CHECK_ERROR(model(randn({5, 3})), "m.onnx", "batches of 2", "(5, 3)");
}

TEST_CASE("a graph with several inputs and outputs is reached by run") {
  onnx::Model graph = graph_with(
      {{"Split", {"sum"}, {"y", "z"}}, {"Add", {"x", "w"}, {"sum"}, {{"broadcast", 1}, {"axis", 0}}}}, {}, {}, 6);
  graph.inputs.push_back({"w"});
  graph.outputs.push_back({"z"});
  const auto model = parsed(graph);
  const std::vector<Tensor> outputs = model.run({zeros({2, 2}), tensor({1.0F, 2.0F})});
  CHECK_CLOSE(outputs.at(0), full({1, 2}, 1), 0);
  CHECK_CLOSE(outputs.at(1), full({1, 2}, 2), 0);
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

TEST_CASE("a classifier loses its softmax or its head, and takes its channels first") {
  const Tensor kernel = randn({4, 3, 1, 1}), weight = randn({4, 2});
  const auto whole = parsed(graph_with({{"Transpose", {"x"}, {"t"}, {{"perm", onnx::Ints{0, 3, 1, 2}}}},
                                        {"Conv", {"t", "kernel"}, {"c"}},
                                        {"ReduceMean", {"c"}, {"m"}, {{"axes", onnx::Ints{2, 3}}, {"keepdims", 0}}},
                                        {"MatMul", {"m", "weight"}, {"l"}},
                                        {"Softmax", {"l"}, {"y"}}},
                                       {{"kernel", kernel}, {"weight", weight}}, Shape{1, 5, 6, 3}));
  CHECK(whole.for_examples().inputs().at(0).shape == Shape{1, 3, 5, 6});
  const auto model = whole.for_examples({3, 2, 2});
  const Tensor x = randn({4, 3, 2, 2});
  const Tensor features = conv2d(x, kernel).mean({2, 3});
  CHECK_SUMS(model.logits()(x), matmul(features, weight), 1e-5);
  const auto body = model.without_head();
  CHECK_SUMS(body(x), features, 1e-5);
  CHECK(keys_of(body.named_parameters()) == "kernel");
  CHECK_SUMS(body.without_head()(x), x.mean({2, 3}), 1e-5);

  const TemporaryFolder folder;
  const std::string head = R"({"type": "Linear", "in_features": 4, "out_features": 3})";
  const nn::Sequential tuned(body, nn::from_json(head));
  nn::Checkpoint{.model = head, .weights = tuned.state_dict(), .classes = {}, .input_shape = {}, .onnx = body.outline()}
      .save(folder.path / "c");
  Metadata metadata;
  load_safetensors(folder.path / "c", &metadata);
  CHECK(metadata.at("tarn.format_version") == "2");
  CHECK_CLOSE(nn::Checkpoint::load(folder.path / "c").build()->forward(x), tuned(x), 0);
}

TEST_CASE("a classifier may take bytes, end in a reshaped softmax, or have no head") {
  const Tensor kernel = randn({3, 3, 1, 1}), x = full({2, 3, 1, 1}, 7);
  onnx::Model graph =
      graph_with({{"Cast", {"x"}, {"f"}, {{"to", 1}}}, {"Conv", {"f", "kernel"}, {"c"}}, {"Add", {"c", "f"}, {"y"}}},
                 {{"kernel", kernel}}, Shape{-1, 3, 1, 1});
  graph.inputs[0].dtype = uint8;
  const Tensor features = (conv2d(x, kernel) + x).flatten(1);
  CHECK_SUMS(parsed(graph).for_examples().without_head()(x), features, 1e-5);
  graph.nodes.insert(graph.nodes.end(),
                     {{"Softmax", {"y"}, {"s"}, {{"axis", 1}}}, {"Cast", {"s"}, {"z"}, {{"to", 1}}}});
  graph.outputs = {{"z", float32, Shape{-1, 3, 1, 1}}};
  CHECK_SUMS(parsed(graph).for_examples().logits()(x), features, 1e-5);
}

TEST_CASE("all that is unsupported in an ONNX file is refused in one message") {
  const onnx::Model graph = graph_with({{"LSTM", {"x"}, {"a"}},
                                        {"Relu", {"a"}, {"b"}, {{"slope", 1.0}}},
                                        {"Pad", {"b", "b"}, {"c"}, {{"mode", "mirror"}}},
                                        {"MaxPool", {"c"}, {"d"}, {{"strides", onnx::Ints{0}}}},
                                        {"Conv", {"d"}, {"e"}, {{"group", 1.5}}},
                                        {"LayerNormalization", {"e", "e"}, {"f", "y"}}},
                                       {}, {}, 5);
  CHECK_ERROR(parsed(graph), "m.onnx", "LSTM", "Relu with the attribute slope", "Pad with mode=mirror",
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
