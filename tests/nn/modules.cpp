#include "support.hpp"

namespace {

struct Net : nn::Layer {
  Tensor gain = parameter("gain", ones({1}));
  nn::Sequential& body =
      add("body", nn::Sequential(nn::Conv1d(1, 2, 3), nn::BatchNorm1d(2), nn::ReLU(), nn::Flatten()));
  nn::Linear& head = add("head", nn::Linear(6, 2));

  Tensor forward(const Tensor& x) const override { return head(body(x)) * gain; }
};

}  // namespace

TEST_CASE("a module is a tree with PyTorch's keys") {
  Net moved;
  Net net = std::move(moved);
  std::string names;
  for (const auto& entry : net.named_parameters()) names += entry.first + " ";
  CHECK(names == "gain body.0.weight body.0.bias body.1.weight body.1.bias head.weight head.bias ");
  CHECK(net.state_dict().at("body.1.num_batches_tracked").dtype() == int64);
  net.eval();
  CHECK(!net.body[-3].is_training());
  CHECK(text(net).starts_with("Net(\n  (body): Sequential(\n    (0): Conv1d(1, 2, kernel_size=3"));
  CHECK(nn::Sequential(net.head, net.head).parameters().size() == 2);
  CHECK(net(zeros({0, 1, 5})).shape() == Shape{0, 2});
}

TEST_CASE("weights start as PyTorch's do") {
  manual_seed(0);
  const Tensor weight = nn::Conv2d(32, 64, 5, {.groups = 2}).weight.detach();  // 400 inputs to each output.
  CHECK((abs(weight) > 0.05).sum().item<int>() == 0);
  CHECK_CLOSE((weight * weight).mean(), tensor(0.05 * 0.05 / 3), 0.02);
}

TEST_CASE("a summary gives shapes and counts, and changes nothing") {
  const nn::Sequential model{Net(), nn::Linear(2, 500)};
  const std::string table = nn::summary(model, {7, 1, 5});
  CHECK(table.find("(7, 500)") != std::string::npos);
  CHECK(table.ends_with("1,527\n"));
  CHECK(model.state_dict().at("0.body.1.num_batches_tracked").item<int>() == 0);
  CHECK_ERROR(nn::summary(model, {7, 1, 6}), "layer 0", "linear", "(7, 8)");
}

TEST_CASE("a load lists all that is wrong and changes nothing") {
  Net net;
  const Net other;
  const Tensor before = net.head.weight.clone();
  TensorMap state = other.state_dict();
  state.erase("gain");
  state["extra"] = ones({1});
  state["head.bias"] = ones({3});
  CHECK_ERROR(net.load_state_dict(state), "missing: gain", "unexpected: extra", "head.bias is (3)", "(2)");
  CHECK_CLOSE(net.head.weight, before, 0);
  const nn::LoadReport report = net.load_state_dict(state, {.strict = false});
  CHECK(report.missing == std::vector<std::string>{"gain"});
  CHECK(report.misshapen.size() == 1);
  CHECK_CLOSE(net.head.weight, other.head.weight, 0);

  TensorMap wrapped;
  for (const auto& [key, value] : other.state_dict()) {
    if (!key.ends_with("tracked")) wrapped["_orig_mod.module." + key] = value.to(float64);
  }
  net.load_state_dict(wrapped);
  CHECK_CLOSE(net.head.bias, other.head.bias, 0);
}

TEST_CASE("a compiled Sequential gives what its layers give one by one") {
  manual_seed(0);
  nn::Sequential model(nn::Conv2d(3, 20, 3), nn::ReLU(), nn::MaxPool2d(2, {.stride = 1}), nn::Conv2d(20, 24, 3),
                       nn::BatchNorm2d(24), nn::ReLU(), nn::Conv2d(24, 5, 1, {.bias = false}), nn::BatchNorm2d(5));
  const Tensor x = randn({6, 3, 15, 13});
  const auto fast = nn::compile(model);
  on_each_level([&] {
    model.train();
    const Tensor seed = randn(model.output_shape(x.shape()));
    std::vector<Tensor> grads;
    model.zero_grad();
    model(x).backward(seed);
    for (const Tensor& parameter : model.parameters()) grads.push_back(parameter.grad());
    model.zero_grad();
    fast(x).backward(seed);
    for (std::size_t i = 0; i < grads.size(); ++i) CHECK_CLOSE(model.parameters()[i].grad(), grads[i], 1e-5, 10);
    model.eval();
    const NoGrad no_grad;
    CHECK_SUMS(fast(x), model(x), 1e-5);
  });
}

TEST_CASE("a subclass keeps its own forward inside Sequential") {
  struct Doubling : nn::ReLU {
    Tensor forward(const Tensor& x) const override { return x * 2; }
  };
  const nn::Sequential model(nn::BatchNorm1d(1, {.eps = 0}), Doubling());
  CHECK_CLOSE(model(tensor({{-1.0F}, {1.0F}})), tensor({{-2}, {2}}), 0);
}

TEST_CASE("layers refuse bad arguments") {
  CHECK_ERROR(nn::Linear(0, 3), "Linear", "positive");
  CHECK_ERROR(nn::Conv2d(3, 4, 3, {.groups = 2}), "Conv2d", "groups=2", "3 and 4");
  CHECK_ERROR(nn::Conv2d(3, 4, 3, {.groups = 0}), "Conv2d", "groups");
  CHECK_ERROR(nn::BatchNorm2d(3)(zeros({2, 4, 5, 5})), "BatchNorm2d", "(N, 3, H, W)", "(2, 4, 5, 5)");
  CHECK_ERROR(nn::Dropout(-0.1), "Dropout", "-0.1");
  CHECK_ERROR(nn::Sequential()[0], "Sequential", "no layer 0");
}

TEST_CASE("a mistake in a JSON model names the layer and the key") {
  const auto second = [](const std::string& layer) {
    return nn::from_json(R"([{"type": "ReLU"}, )" + layer + "]", "net.json");
  };
  CHECK_ERROR(second(R"({"type": "Maxpool2D"})"), "net.json: layer 1", "did you mean \"MaxPool2d\"");
  CHECK_ERROR(second(R"({"type": "MaxPool2d", "kernel_size": 2, "strides": 2})"), "layer 1 (MaxPool2d)", "\"strides\"",
              "mean \"stride\"");
  CHECK_ERROR(second(R"({"type": "MaxPool2d", "kernel": 2})"), "\"kernel_size\" is missing", "\"kernel\"");
  CHECK_ERROR(second(R"({"type": "FractionalMaxPool2d", "kernel_size": 2, "output_sise": 3})"), "mean \"output_size\"");
  CHECK_ERROR(second(R"({"type": "MaxPool2d", "kernel_size": 2.5})"), "\"kernel_size\" must be a whole number", "2.5");
  CHECK_ERROR(second(R"({"type": "MaxPool2d", "kernel_size": 2, "padding": "full"})"), "\"padding\"", "\"full\"");
  CHECK_ERROR(second(R"({"type": "MaxPool2d", "kernel_size": -2})"),
              "layer 1 (MaxPool2d): kernel_size must be positive");
  CHECK_ERROR(second(R"({"type": "Residual", "body": [{"type": "Linear", "in_features": "3"}]})"),
              "layer 1.body.0 (Linear)", "in_features");
  CHECK_ERROR(second("7"), "layer 1", "must be an object");
  CHECK_ERROR(second("{"), "net.json", "invalid JSON", "line 1");
  const auto sided = nn::from_json(
      R"({"type": "AvgPool2d", "kernel_size": 2, "stride": 1, "padding": {"before": [0, 1], "after": 1}})");
  CHECK(sided->output_shape({1, 5, 5}) == Shape{1, 5, 6});
}

TEST_CASE("initialisers have the variances of their papers") {
  manual_seed(0);
  const Tensor w = zeros({200, 50, 2, 2}).requires_grad_();  // Fan in 200, fan out 800.
  CHECK_CLOSE(nn::init::xavier_uniform_(w).var(), tensor(2.0 / 1000), 0.03);
  CHECK_CLOSE(nn::init::xavier_normal_(w, 3).var(), tensor(18.0 / 1000), 0.03);
  CHECK_CLOSE(nn::init::kaiming_normal_(w, {.mode = nn::init::Fan::out}).var(), tensor(2.0 / 800), 0.03);
  CHECK_CLOSE(nn::init::kaiming_uniform_(w, {.a = 1}).var(), tensor(1.0 / 200), 0.03);
  CHECK_CLOSE(w.max(), tensor(std::sqrt(3.0 / 200)), 0.001);
  CHECK_ERROR(nn::init::kaiming_normal_(zeros({3})), "kaiming", "(3)");
}

TEST_CASE("Dropout2d drops whole planes, and an embedding's padding row stays zero") {
  manual_seed(0);
  const Tensor sums = nn::Dropout2d(0.5)(ones({10, 10, 2, 3})).sum({2, 3});
  CHECK(((sums == 0) + (sums == 12)).sum().item<int>() == 100);
  CHECK(std::abs((sums == 0).sum().item<int>() - 50) < 20);
  const nn::Embedding table(3, 1, {.padding_idx = -1});
  table(tensor({0, 2, 0})).sum().backward();
  CHECK(table.weight.at<float>({2, 0}) == 0);
  CHECK(table.weight.grad().to_vector<int>() == std::vector{2, 0, 0});
}

TEST_CASE("a list of modules has numbered keys") {
  nn::ModuleList<nn::Linear> list;
  list.push_back(nn::Linear(2, 3));
  list.push_back(nn::Linear(3, 4));
  Tensor x = zeros({2});
  for (const nn::Layer& layer : list) x = layer(x);
  CHECK(x.shape() == Shape{4});
  CHECK(list.named_parameters()[2].first == "1.weight");
  CHECK(list.named_parameters()[2].second.is(list[-1].weight));
}

TEST_CASE("users' layers can be named in JSON") {
  nn::register_layer("Narrow", [](nn::LayerArgs& args) {
    return std::make_unique<nn::Linear>(args.get<Index>("from"), args.get("outputs", 1));
  });
  CHECK(nn::from_json(R"([{"type": "Narrow", "from": 5}])")->output_shape({2, 5}) == Shape{2, 1});
  CHECK_ERROR(nn::from_json(R"({"type": "Narrow", "from": 5, "to": 2})"), "Narrow", "unknown key \"to\"");
}

TEST_CASE("a subclass of Sequential has the shape that its own forward gives") {
  struct Flat : nn::Sequential {
    Flat() : Sequential(nn::MaxPool1d(2)) {}
    Tensor forward(const Tensor& x) const override { return Sequential::forward(x).reshape({x.size(0), -1}); }
  };
  CHECK(Flat().output_shape({2, 3, 10}) == Shape{2, 15});
  CHECK(nn::summary(Flat(), {2, 3, 10}).find("(2, 15)") != std::string::npos);
}

TEST_CASE("the functions that normalise check what their layers do") {
  const Tensor x = ones({2, 2});
  CHECK_ERROR(group_norm(x, 1, {}, {}, -1), "group_norm", "eps", "-1");
  CHECK_ERROR(batch_norm(x, zeros({2}), ones({2}), {}, {}, {.momentum = 5}), "batch_norm", "momentum", "5");
}
