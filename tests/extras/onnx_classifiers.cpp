// What makes an ONNX graph a part of a classifier: its input's layout and units, its probabilities and its head.
#include "onnx_graphs.hpp"

namespace {

// A convolution from three channels to six, which gives `maps`, and then more nodes.
struct Body {
  nn::OnnxModel then(std::vector<onnx::Node> more) const {
    more.insert(more.begin(), {{"Conv", {"x", "kernel"}, {"c"}}, {"Relu", {"c"}, {"maps"}, {}, "stem"}});
    return parsed(
        graph_with(more, {{"kernel", kernel}, {"mix", mix}, {"up", up}, {"down", down}, {"rows", integers({1, 16, 6})}},
                   Shape{1, 3, 4, 4}));
  }

  Tensor kernel = randn({6, 3, 1, 1}), mix = randn({6, 6, 1, 1}), up = randn({6, 9}), down = randn({9, 6});
  Tensor x = randn({3, 3, 4, 4});
  Tensor maps = relu(conv2d(x, kernel));
};

onnx::Node to_channels_last(const std::string& from, const std::string& to) {
  return {"Transpose", {from}, {to}, {{"perm", onnx::Ints{0, 2, 3, 1}}}};
}

onnx::Node mean_over(const onnx::Ints& axes, const std::string& from, const std::string& to) {
  return {"ReduceMean", {from}, {to}, {{"axes", axes}, {"keepdims", 0}}};
}

}  // namespace

TEST_CASE("a network without a head gives a feature for each channel, wherever it has them") {
  const Body body;
  const Tensor features = body.maps.mean({2, 3});
  CHECK_SUMS(body.then({{"Identity", {"maps"}, {"y"}}}).without_head()(body.x), features, 1e-5);
  CHECK_SUMS(body.then({to_channels_last("maps", "y")}).without_head()(body.x), features, 1e-5);
  CHECK_SUMS(body.then({to_channels_last("maps", "t"), {"Reshape", {"t", "rows"}, {"y"}}}).without_head()(body.x),
             features, 1e-5);
  const auto residual =
      body.then({{"Conv", {"maps", "mix"}, {"m"}}, {"Add", {"m", "maps"}, {"s"}}, to_channels_last("s", "y")});
  CHECK_SUMS(residual.without_head()(body.x), (conv2d(body.maps, body.mix) + body.maps).mean({2, 3}), 1e-5);
}

TEST_CASE("a network is not cut inside its last block") {
  const Body body;
  const auto block = [&](const onnx::Node& first, const onnx::Node& last) {
    return body.then({first,
                      {"MatMul", {"t", "up"}, {"u"}},
                      {"Relu", {"u"}, {"r"}},
                      {"MatMul", {"r", "down"}, {"d"}},
                      {"Add", {"t", "d"}, {"s"}},
                      last});
  };
  const auto added = [&](const Tensor& t) { return t + matmul(relu(matmul(t, body.up)), body.down); };
  CHECK_SUMS(block(to_channels_last("maps", "t"), mean_over({1, 2}, "s", "y")).without_head()(body.x),
             added(body.maps.permute({0, 2, 3, 1})).mean({1, 2}), 1e-5);
  CHECK_SUMS(block(mean_over({2, 3}, "maps", "t"), {"Identity", {"s"}, {"y"}}).without_head()(body.x),
             added(body.maps.mean({2, 3})), 1e-5);
  const auto inception = body.then({{"Conv", {"maps", "mix"}, {"m"}}, {"Concat", {"m", "maps"}, {"y"}, {{"axis", 1}}}});
  CHECK(inception.without_head()(body.x).shape() == Shape{3, 12});
}

TEST_CASE("where a head may or may not start, the user is asked, and can say") {
  const Body body;
  const auto like_squeezenet =
      body.then({{"Conv", {"maps", "mix"}, {"m"}, {}, "last"}, {"Relu", {"m"}, {"r"}}, mean_over({2, 3}, "r", "y")});
  CHECK_ERROR(like_squeezenet.without_head(), "m.onnx", "Conv 'last'", "`features` 'maps'", "`features` 'y'");
  CHECK_SUMS(like_squeezenet.without_head("maps")(body.x), body.maps.mean({2, 3}), 1e-5);
  CHECK_SUMS(like_squeezenet.without_head("stem")(body.x), body.maps.mean({2, 3}), 1e-5);
  CHECK_SUMS(like_squeezenet.without_head("y")(body.x), relu(conv2d(body.maps, body.mix)).mean({2, 3}), 1e-5);
  CHECK_ERROR(like_squeezenet.without_head("mix"), "no 'mix'");
  const auto two_heads = body.then({mean_over({2, 3}, "maps", "t"),
                                    {"MatMul", {"t", "up"}, {"a"}},
                                    {"MatMul", {"t", "up"}, {"b"}},
                                    {"Mean", {"a", "b"}, {"y"}}});
  CHECK_ERROR(two_heads.without_head(), "not clear", "`features` 't'");
}

TEST_CASE("a head may squeeze its batch of one") {
  const Body body;
  const auto model =
      body.then({{"GlobalAveragePool", {"maps"}, {"p"}}, {"Squeeze", {"p"}, {"t"}}, {"MatMul", {"t", "up"}, {"y"}}});
  const Tensor features = body.maps.mean({2, 3});
  CHECK_SUMS(model(body.x), matmul(features, body.up), 1e-5);
  CHECK_SUMS(model(body.x.slice(0, 0, 1)), matmul(features[0], body.up), 1e-5);
  CHECK_SUMS(model.without_head()(body.x), features, 1e-5);
  CHECK_SUMS(model.without_head()(body.x.slice(0, 0, 1)), features.slice(0, 0, 1), 1e-5);
}

TEST_CASE("the graph says whether it gives probabilities, or leaves it open") {
  const Body body;
  const auto ending = [&](const char* op, const char* next) {
    return body
        .then(
            {mean_over({2, 3}, "maps", "t"), {"MatMul", {"t", "up"}, {"l"}}, {op, {"l"}, {"p"}}, {next, {"p"}, {"y"}}})
        .gives_probabilities();
  };
  CHECK(ending("Sigmoid", "Flatten") == std::optional(true));
  CHECK(ending("Softmax", "Identity") == std::optional(true));
  CHECK(ending("LogSoftmax", "Identity") == std::optional(false));
  CHECK(ending("Identity", "Flatten") == std::optional(false));
  CHECK(!ending("LogSoftmax", "Exp").has_value());
  CHECK(!ending("Softmax", "Clip").has_value());
}

TEST_CASE("a model's normalisation is known from what it does to its input, or not at all") {
  const auto needed = [](float factor, float offset, const Metadata& metadata = {},
                         nn::OnnxData kind = nn::OnnxData::pixels) {
    onnx::Model graph = graph_with(
        {{"Mul", {"x", "factor"}, {"m"}}, {"Add", {"m", "offset"}, {"s"}}, {"Conv", {"s", "kernel"}, {"y"}}},
        {{"factor", tensor(factor)}, {"offset", tensor(offset)}, {"kernel", ones({2, 3, 1, 1})}}, Shape{-1, 3, -1, -1});
    graph.metadata = metadata;
    const std::optional<data::Normalization> known = parsed(graph).normalization_for(kind);
    return known ? text(joined(known->mean), '/', joined(known->std)) : "unknown";
  };
  CHECK(needed(1 / 127.5F, -1) == "/");  // Keras's MobileNetV3.
  CHECK(needed(1 / 255.0F, 0) == "/");
  CHECK(needed(1 / 0.229F, -2.1F) == "0/255");  // torchvision's Normalize, inside the model.
  CHECK(needed(1, 0) == "unknown");
  CHECK(needed(0.458F, -0.03F) == "unknown");  // GoogLeNet's transform_input.
  CHECK(needed(1, 0, {{"Image.NominalPixelRange", "Normalized_1_1"}}) == "127.5/127.5");
  CHECK(needed(3, 1, {}, nn::OnnxData::other) == "/");
  CHECK(needed(1, 0, {}, nn::OnnxData::other) == "unknown");
  const auto squashes = parsed(graph_with({{"Tanh", {"x"}, {"t"}}, {"Conv", {"t", "kernel"}, {"y"}}},
                                          {{"kernel", ones({2, 3, 1, 1})}}, Shape{1, 3, 2, 2}));
  CHECK(!squashes.normalization_for(nn::OnnxData::pixels).has_value());
}

TEST_CASE("a model for pictures without a channel axis, or with blue first, takes tarn's") {
  const Tensor kernel = randn({2, 1, 3, 3}), x = randn({3, 1, 7, 7});
  const auto planes = parsed(graph_with({{"Unsqueeze", {"x", "last"}, {"u"}},
                                         {"Transpose", {"u"}, {"t"}, {{"perm", onnx::Ints{0, 3, 1, 2}}}},
                                         {"Conv", {"t", "kernel"}, {"y"}}},
                                        {{"last", integers({-1})}, {"kernel", kernel}}, Shape{-1, 7, 7}));
  CHECK(planes.for_examples().inputs().at(0).shape == Shape{-1, 1, 7, 7});
  CHECK_SUMS(planes.for_examples()(x), conv2d(x, kernel), 1e-5);
  const Tensor weight = randn({49, 2});
  for (const Shape& input : {Shape{1, 7, 7}, Shape{1, 49}}) {
    const auto dense =
        parsed(graph_with({{"Flatten", {"x"}, {"f"}}, {"MatMul", {"f", "w"}, {"y"}}}, {{"w", weight}}, input));
    CHECK_SUMS(dense.for_examples(input.size() == 2 ? Shape{1, 7, 7} : Shape())(x), matmul(x.flatten(1), weight), 1e-5);
  }
  onnx::Model blue_first = graph_with({{"Identity", {"x"}, {"y"}}}, {}, Shape{1, 3, 2, 2});
  blue_first.metadata["Image.BitmapPixelFormat"] = "Bgr8";
  const Tensor colours = randn({2, 3, 2, 2});
  CHECK_CLOSE(parsed(blue_first).for_examples().for_examples()(colours), flip(colours, 1), 0);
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
  CHECK_SUMS(body.without_head("t")(x), x.mean({2, 3}), 1e-5);

  const TemporaryFolder folder;
  const std::string head = R"({"type": "Linear", "in_features": 4, "out_features": 3})";
  const nn::Sequential tuned(body, nn::from_json(head));
  nn::Checkpoint{.model = head, .weights = tuned.state_dict(), .classes = {}, .input_shape = {}, .onnx = body.outline()}
      .save(folder.path / "c");
  CHECK_CLOSE(nn::Checkpoint::load(folder.path / "c").build()->forward(x), tuned(x), 0);
}

TEST_CASE("a classifier may take bytes, end in a reshaped softmax, or have no head") {
  const Tensor kernel = randn({3, 3, 1, 1}), x = full({2, 3, 1, 1}, 7, float32);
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
