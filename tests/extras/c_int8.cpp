#include "c_programs.hpp"

namespace {

double relative_error(const Tensor& got, const Tensor& expected) {
  return std::sqrt(pow(got - expected, 2).sum().item<double>() /
                   pow(expected - expected.mean(0, true), 2).sum().item<double>());
}

struct Quantized {
  nn::CReport floats, integers;
};

// The C file and the ONNX file round at the same places, so they are closer to each other than to the floats.
Quantized add_quantized(CPrograms& programs, const std::string& name, nn::Layer& model, const Shape& sample) {
  const Tensor data = randn(sample.with(0, 16)) * rand(Shape::filled(sample.size(), 1).with(0, 16)) +
                      rand({16}).reshape(Shape::filled(sample.size(), 1).with(0, 16));
  const NoGrad no_grad;
  for (const auto& [key, weight] : model.named_parameters()) {
    if (weight.dim() == 1 && key.ends_with("weight")) weight[0].copy_(-weight[0]);
  }
  for (int step = 0; step < 40; ++step) model(data);
  model.eval();
  const Tensor x = data.slice(0, 0, 1), expected = model(data).flatten(1);
  nn::save_onnx(programs.folder.path / "m.onnx", model, x, {.int8_data = {data}});
  const Tensor simulated = nn::load_onnx(programs.folder.path / "m.onnx")->forward(data).flatten(1);
  const auto expect = [=](const Tensor& got) {
    CHECK(relative_error(got, expected) < 0.1);
    CHECK(relative_error(got, simulated) < 0.6 * relative_error(simulated, expected));
  };
  return {nn::save_c(programs.folder.path / "floats.c", model, x),
          programs.add(name, model, {x}, data.flatten(1), expect, {.int8_data = {data}})};
}

nn::Sequential block(Index in, Index out, Index stride = 1, Index groups = 1) {
  return nn::Sequential(nn::Conv2d(in, out, 3, {.stride = stride, .padding = 1, .groups = groups, .bias = false}),
                        nn::BatchNorm2d(out));
}

}  // namespace

TEST_CASE("int8 files compute in integers, at a quarter of the size") {
  nn::Sequential residual(
      block(3, 16), nn::ReLU(), nn::Residual(nn::Sequential(block(16, 16), nn::GELU(), block(16, 16))), nn::ReLU6(),
      block(16, 32, 2, 16), nn::Hardswish(), nn::AvgPool2d(3, {.stride = 2, .padding = 1, .count_include_pad = false}),
      nn::Flatten(), nn::Linear(32 * 9, 10));
  nn::Sequential pooled(nn::Conv2d(3, 24, 3), nn::MaxPool2d(2), nn::BatchNorm2d(24), nn::ReLU(), nn::Conv2d(24, 40, 3),
                        nn::AdaptiveMaxPool2d(2), nn::BatchNorm2d(40), nn::SiLU(), nn::Conv2d(40, 40, 1),
                        nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(40, 5));
  nn::Sequential branches(
      block(3, 16), nn::ReLU(),
      [](const Tensor& x) {
        return cat({x, max_pool2d(x, 3, {.stride = 1, .padding = 1})}, 1);
      },
      nn::ConvTranspose2d(32, 16, 2, {.stride = 2}), nn::ReLU(), nn::Conv2d(16, 2, 3));
  CPrograms programs;
  for (nn::Sequential* model : {&residual, &pooled, &branches}) {
    const auto [floats, integers] = add_quantized(programs, text(*model), *model, {3, 12, 12});
    INFO(integers.table());
    CHECK(static_cast<double>(integers.flash_bytes) < 0.35 * static_cast<double>(floats.flash_bytes));
    const Index input_as_bytes = 3 * 12 * 12;  // Floats are read where they are.
    CHECK(static_cast<double>(integers.arena_bytes - input_as_bytes) < 0.3 * static_cast<double>(floats.arena_bytes));
    for (const nn::CLayerCost& cost : integers.layers)
      CHECK(cost.uses_floats == cost.layer.starts_with("normalization"));
  }
  programs.run("-O1");
}

TEST_CASE("layers without an integer form stay in floats in an int8 file") {
  nn::Sequential sound(nn::MelSpectrogram({.sample_rate = 8000, .n_fft = 64, .n_mels = 8}), nn::AmplitudeToDB(),
                       nn::BatchNorm2d(1), block(1, 8), nn::ReLU(), nn::LPPool2d(2, 2), nn::GroupNorm(2, 8),
                       nn::Flatten(), nn::Linear(8 * 4 * 4, 6));
  CPrograms programs;
  const nn::CReport report = add_quantized(programs, "sound", sound, {1, 256}).integers;
  programs.run("-O1");
  for (const nn::CLayerCost& cost : report.layers) {
    INFO(cost.layer);
    if (mentions(cost.layer, "Mel") || mentions(cost.layer, "GroupNorm")) CHECK(cost.uses_floats);
    if (mentions(cost.layer, "Conv") || mentions(cost.layer, "Linear")) CHECK(!cost.uses_floats);
  }
}

TEST_CASE("quantisation gives the values of its formula") {
  const NoGrad no_grad;
  nn::Linear layer(2, 2);
  layer.weight.copy_(tensor({1.27F, 0.504F, 0.0F, 0.0F}).reshape({2, 2}));
  layer.bias.copy_(tensor({0.0F, 3.0F}));
  const Tensor data = tensor({0.0F, 25.5F}).reshape({1, 2}), x = tensor({1.04F, 2.0F, -5.0F, 99.0F}).reshape({2, 2});
  // Inputs go in steps of 0.1 from 0 to 25.5, and the first row of weights in steps of 0.01.
  const Tensor expected = tensor({1.0F * 1.27F + 2 * 0.5F, 3.0F, 25.5F * 0.5F, 3.0F}).reshape({2, 2});
  CPrograms programs;
  programs.add("linear", layer, {data}, x, [&](const Tensor& got) { CHECK_CLOSE(got, expected, 1e-6); },
               {.int8_data = {data}});
  programs.run("-O2");
  nn::save_onnx(programs.folder.path / "m.onnx", layer, data, {.int8_data = {data}});
  CHECK_CLOSE(nn::load_onnx(programs.folder.path / "m.onnx")->forward(x), expected, 1e-6);

  const auto save = [&](const nn::Layer& model, const Tensor& samples) {
    nn::save_c(programs.folder.path / "m.c", model, data, {.int8_data = {samples}});
  };
  CHECK_ERROR(save(layer, zeros({4, 3})), "int8_data", "(4, 3)");
  CHECK_ERROR(save(layer, zeros({0, 2})), "int8_data", "(0, 2)");
  CHECK_ERROR(save(layer, data / 0), "int8_data", "NaN");
  CHECK_ERROR(save(nn::ReLU(), data), "no convolution or linear layer");
}

TEST_CASE("int8 keeps small values beside huge ones") {
  const Tensor sizes = tensor({3e6F, 0.05F, 1.0F, 1.0F}), mask = tensor({0.0F, 0.0F, 0.0F, -1e9F});
  const nn::Linear first(6, 4);
  const nn::Sequential scaled(first, [&](const Tensor& y) { return y * sizes + sizes; });
  const nn::Sequential masked(
      first, [&](const Tensor& y) { return softmax(y + mask, 1) * 4 + y; }, nn::Linear(4, 4));
  const Tensor data = randn({64, 6});
  CPrograms programs;
  for (const nn::Sequential* model : {&scaled, &masked}) {
    const auto expect = [y = (*model)(data)](const Tensor& got) {
      for (Index column = 0; column < 4; ++column)
        CHECK(relative_error(got.select(1, column), y.select(1, column)) < 0.05);
    };
    programs.add(text(*model), *model, {data.slice(0, 0, 1)}, data, expect, {.int8_data = {data}});
  }
  programs.run("-O0");
}

TEST_CASE("int8 does not make an unrolled cell larger") {
  const TemporaryFolder folder;
  const nn::Sequential model(nn::LSTM(16, 32, {.batch_first = true, .proj_size = 16}), nn::Flatten(),
                             nn::Linear(20 * 16, 4));
  const Tensor data = randn({8, 20, 16}), x = data.slice(0, 0, 1);
  CHECK(nn::save_c(folder.path / "m.c", model, x, {.int8_data = {data}}).flash_bytes <
        nn::save_c(folder.path / "m.c", model, x).flash_bytes);
}
