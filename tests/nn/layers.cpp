// JSON layers beside PyTorch's, and what they refuse.
#include "support.hpp"

namespace {

void check_layer(const std::string& json, const Fixture& fixture, const std::string& prefix, DType dtype,
                 std::size_t layout) {
  const double tolerance = dtype == float32 ? 1e-4 : 1e-12;
  const auto layer = nn::from_json(json);
  layer->to(dtype);
  layer->load_state_dict(fixture.under(prefix + "before/"));
  const Tensor stored = fixture[prefix + "x"];
  const bool floating = is_floating(stored.dtype());
  const std::vector<Tensor> layouts = in_each_layout(floating ? stored.to(dtype) : stored);
  const Tensor x = layouts[layout % layouts.size()].detach().requires_grad_(floating);
  const Tensor y = layer->forward(x);
  CHECK_SUMS(y, fixture[prefix + "y"], tolerance);
  y.backward(fixture[prefix + "grad"]);
  if (floating) CHECK_SUMS(x.grad(), fixture[prefix + "dx"], tolerance);
  for (const auto& [name, parameter] : layer->named_parameters())
    CHECK_SUMS(parameter.grad(), fixture[text(prefix, 'd', name)], tolerance);
  for (const auto& [name, value] : fixture.under(prefix + "after/"))
    CHECK_SUMS(layer->state_dict().at(name), value, tolerance);
  layer->eval();
  CHECK_SUMS(layer->forward(x), fixture[prefix + "eval"], tolerance);
}

}  // namespace

TEST_CASE("layers match PyTorch", "[live]") {
  const Fixture fixture("layers.safetensors");
  for (const auto& entry : fixture.metadata) {
    INFO(entry.second << " on " << fixture[entry.first + "/x"].shape());
    on_each_level([&] {
      for (std::size_t i = 0; i < 5; ++i)
        check_layer(entry.second, fixture, entry.first + "/", i < 2 ? float32 : float64, i);
    });
  }
}

TEST_CASE("layers pass gradcheck, to second order") {
  const Fixture fixture("layers.safetensors");
  for (const auto& [number, json] : fixture.metadata) {
    INFO(json);
    const auto layer = nn::from_json(json);
    layer->load_state_dict(fixture.under(number + "/before/"));
    CHECK(gradcheck(*layer, fixture[number + "/x"]).ok);
    CHECK(gradgradcheck(*layer, fixture[number + "/x"]).ok);
  }
}

// It is not among the random layers, since PyTorch's float64 gradient is only as exact as float32.
TEST_CASE("Hardsigmoid is a ramp from -3 to 3") {
  CHECK_CLOSE(nn::from_json(R"({"type": "Hardsigmoid"})")->forward(tensor({-4.0, -1.5, 3.5})), tensor({0.0, 0.25, 1.0}),
              0);
}

TEST_CASE("layers name what is wrong with their arguments") {
  const Tensor x = zeros({2, 4, 3, 3});
  CHECK_ERROR(nn::ConvTranspose2d(4, 2, 3, {.stride = 2, .output_padding = 2}), "ConvTranspose2d", "output_padding 2");
  CHECK_ERROR(nn::ConvTranspose2d(4, 3, 3, {.groups = 2}), "ConvTranspose2d", "groups=2", "3");
  CHECK_ERROR(nn::ConvTranspose2d(3, 2, 3)(x), "ConvTranspose2d", "(3, 2, 3, 3)", "(2, 4, 3, 3)");
  CHECK_ERROR(nn::ConvTranspose2d(4, 2, 1, {.padding = 2})(x), "ConvTranspose2d", "positive");
  CHECK_ERROR(nn::ConvTranspose1d(4, 2, 1)(x), "ConvTranspose1d", "(N, C, L)");
  CHECK_ERROR(nn::Conv2d(4, 2, 3, {.padding = 3, .padding_mode = PadMode::reflect})(x), "Conv2d", "too short");
  CHECK_ERROR(nn::LayerNorm(4)(x), "layer_norm", "(4)", "(2, 4, 3, 3)");
  CHECK_ERROR(nn::LayerNorm2d(3)(x), "LayerNorm", "axis 1", "(2, 4, 3, 3)");
  CHECK_ERROR(nn::LayerNorm({4, 3}, {.dim = 1}), "LayerNorm", "one size");
  CHECK_ERROR(nn::LayerNorm(0), "LayerNorm", "(0)");
  CHECK_ERROR(nn::InstanceNorm2d(3)(x), "InstanceNorm2d", "(N, 3, H, W)");
  CHECK_ERROR(nn::InstanceNorm2d(4)(zeros({2, 4, 1, 1})), "instance_norm", "more than one pixel");
  CHECK_ERROR(nn::PReLU(3)(x), "prelu", "(3)");
  CHECK_ERROR(nn::PReLU(0), "PReLU", "0");
  CHECK_ERROR(nn::Hardtanh(1, -1), "Hardtanh", "1 and -1");
  CHECK_ERROR(nn::PixelShuffle(3)(x), "pixel_shuffle", "multiples of 9");
  CHECK_ERROR(nn::PixelUnshuffle(2)(x), "pixel_unshuffle", "multiples of 2");
  CHECK_ERROR(nn::PixelShuffle(0), "PixelShuffle", "0");
  CHECK_ERROR(nn::Unflatten(1, {3, -1})(x), "unflatten", "(3, -1)", "(2, 4, 3, 3)");
  CHECK_ERROR(nn::Dropout1d()(x), "dropout1d", "(N, C, L)");
  CHECK_ERROR(nn::StochasticDepth(1.5, DepthMode::row), "1.5");
  CHECK_ERROR(nn::from_json(R"({"type": "Concat", "branches": []})"), "Concat", "one branch");
  CHECK_ERROR(nn::Multiply(nn::Sequential(nn::Identity(), nn::Flatten()))(x), "Multiply", "(2, 36)");
}

TEST_CASE("other padding is kept where a convolution is fused") {
  nn::Sequential fused(nn::Conv2d(2, 3, 3, {.padding = 1, .padding_mode = PadMode::circular}), nn::BatchNorm2d(3),
                       nn::ReLU());
  fused.eval();
  const NoGrad no_grad;
  const Tensor x = randn({1, 2, 4, 4});
  const auto& conv = dynamic_cast<const nn::Conv&>(fused[0]);
  const Tensor wrapped = x.repeat({1, 1, 3, 3}).slice(2, 3, 9).slice(3, 3, 9);
  CHECK_SUMS(nn::compile(fused)(x), relu(conv2d(wrapped, conv.weight, conv.bias) / std::sqrt(1 + 1e-5)), 1e-5);
}

TEST_CASE("a program's own layer takes the place of a built-in one of its name") {
  const auto mine = [](nn::LayerArgs&) { return std::make_unique<nn::Identity>(); };
  nn::register_layer("StochasticDepth", mine);
  CHECK(nn::from_json(R"({"type": "StochasticDepth"})")->describe() == "Identity");
  CHECK_ERROR(nn::register_layer("StochasticDepth", mine), "StochasticDepth", "exists");
}

TEST_CASE("a stride and a padding may be given as plain numbers") {
  const Shape input{1, 2, 9, 9}, halved{1, 2, 5, 5};
  CHECK(nn::MaxPool2d(3, 2, 1).output_shape(input) == halved);
  CHECK(nn::AvgPool2d(3, 2, 1).output_shape(input) == halved);
  CHECK(nn::LPPool2d(2, 5, 1).output_shape(input) == halved);
  CHECK(nn::Conv2d(2, 2, 3, 2, 1).output_shape(input) == halved);
  CHECK(nn::ConvTranspose2d(2, 2, 3, 2, 1).output_shape(halved) == input);
  CHECK(nn::MaxUnpool2d(3, 2, 1).output_shape(halved) == input);
  CHECK(max_pool2d(zeros(input), 3, 2, 1).shape() == halved);
  CHECK(avg_pool2d(zeros(input), 5, 1).shape() == halved);
  CHECK(nn::MaxPool2d{3, 2, 1}.output_shape(input) == halved);

  // One pair of braces is a kernel size, whatever the types in it.
  const std::size_t three = input.size() - 1;
  const Shape pooled{1, 2, 3, 4};
  CHECK(nn::MaxPool2d({3, 2}).output_shape(input) == pooled);
  CHECK(nn::MaxPool2d{{3, 2}}.output_shape(input) == pooled);
  CHECK(nn::AvgPool2d({three, 2}).output_shape(input) == pooled);
  CHECK(nn::MaxUnpool2d({3, 2}).output_shape(pooled) == Shape{1, 2, 9, 8});
}
