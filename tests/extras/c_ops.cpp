#include "bench/invented.hpp"
#include "c_programs.hpp"
#include "onnx/export_cases.hpp"

TEST_CASE("ops, pooling layers and sequence layers give PyTorch's values in C") {
  CPrograms programs;
  for (const ExportCase& each : export_cases()) programs.add(each.name, *each.layer, each.x, each.y, 2e-5);
  programs.run("-O0");
}

TEST_CASE("unpooling matches in C") {
  CPrograms programs;
  const nn::Lambda line([](const Tensor& x) {
    const auto [values, indices] = max_pool1d_with_indices(x, 2);
    return max_unpool1d(values, indices, 2);
  });
  const nn::Lambda plane([](const Tensor& x) {
    const auto [values, indices] = max_pool2d_with_indices(x, 3, {.stride = 2, .padding = 1});
    return max_unpool2d(values, indices, 3, {.stride = 2, .padding = 1});
  });
  const nn::Lambda volume([](const Tensor& x) {
    const auto [values, indices] = max_pool3d_with_indices(x, 2);
    return max_unpool3d(values, indices, 2);
  });
  programs.add("1d", line, tensor({1.0F, 2.0F, 4.0F, 3.0F}).reshape({1, 1, 4}), tensor({0.0F, 2.0F, 4.0F, 0.0F}), 0);
  const Tensor picture = randn({1, 19, 7, 9}), block = randn({1, 3, 4, 6, 2});
  programs.add("2d", plane, picture, plane(picture), 0);
  programs.add("3d", volume, block, volume(block), 0);
  programs.run("-O2");
}

TEST_CASE("invented layers match in C, and their windows take no memory") {
  CPrograms programs;
  const Tensor x = rand({1, 20, 15, 15}), p = rand({9}) + 0.5;
  const nn::Conv2d before(20, 20, 1);
  for (const auto& [name, formula] : invented::formulas) {
    const nn::Sequential model(before, [&, f = formula](const Tensor& y) { return f(y * y, p); });
    const nn::CReport report = programs.add(name, model, x, model(x), 1e-4);
    INFO(name);
    CHECK(report.arena_bytes < 3 * x.numel() * 4);
  }
  programs.run("-O1");
}

TEST_CASE("a spectrogram of any length goes out as a fast Fourier transform") {
  CPrograms programs;
  for (const Index length : {2, 15, 64, 97, 400}) {
    const nn::Spectrogram model({.n_fft = length});
    const Tensor x = randn({1, 2, 500}) / std::sqrt(length);
    CHECK(programs.add(text(length), model, x, model(x), 1e-5).flash_bytes < 1100 + 12 * length);
  }
  programs.run("-O1");
}

TEST_CASE("random networks match in C") {
  Dice dice;
  CPrograms programs;
  for (int trial = 0; trial < 40; ++trial) {
    const Index first_channels = dice.between(1, 5);
    Index channels = first_channels;
    nn::Sequential model;
    for (int layer = 0; layer < 4; ++layer) {
      const Index groups = dice.one_in(3) ? channels : 1, kernel = dice.between(1, 3);
      const Index before = std::exchange(channels, groups * dice.between(1, groups > 1 ? 2 : 20));
      model.push_back(
          nn::Conv2d(before, channels, kernel,
                     {.stride = dice.between(1, 2), .padding = dice.between(kernel / 2, 2), .groups = groups}));
      const Index choice = dice.between(0, 7);
      if (choice == 0) model.push_back(nn::MaxPool2d(2, {.padding = 1, .ceil_mode = dice.one_in(2)}));
      if (choice == 1)
        model.push_back(nn::AvgPool2d(3, {.stride = 2, .padding = 1, .count_include_pad = dice.one_in(2)}));
      if (choice == 2)
        model.push_back(nn::Residual(nn::Sequential(nn::ReLU(), nn::Conv2d(channels, channels, 3, {.padding = 1}))));
      if (choice == 3) model.push_back(nn::ConvTranspose2d(channels, channels, 3, {.stride = 2, .padding = 1}));
      if (choice == 4) model.push_back([](const Tensor& x) { return x + flip(x, {1, 3}); });
      if (choice == 5) model.push_back([](const Tensor& x) { return cat({x, tanh(x)}, 2).transpose(2, 3); });
      if (choice == 6) model.push_back(nn::AdaptiveAvgPool2d({5, 3}));
    }
    const Tensor x = randn({1, first_channels, dice.between(6, 12), dice.between(6, 12)});
    const nn::CReport report = programs.add(text(model), model, x, model(x), 1e-5);
    CHECK(static_cast<double>(report.arena_bytes) <= 1.1 * static_cast<double>(report.peak_bytes));
  }
  programs.run("-O0");
}

TEST_CASE("integers keep their rules in C, and a chain of choices does not double the code with each") {
  CPrograms programs;
  const nn::Lambda negated([](const Tensor& x) { return (-x.to(uint8)).to(float32); });
  programs.add("bytes", negated, tensor({{94.0F, 0.0F}}), tensor({162, 0}), 0);
  const nn::Lambda ordered([](const Tensor& x) { return sort(x.to(int64) + (Index{1} << 60), 1).indices; });
  programs.add("large integers", ordered, tensor({{2.0F, 0.0F, 1.0F}}), tensor({1, 2, 0}), 0);
  const Tensor keeps = rand({1, 64}) < 0.5, order = randperm(64), x = randn({1, 64});
  const nn::Lambda shuffled([&](Tensor y) {
    for (int i = 0; i < 40; ++i) y = where(keeps, y, index_select(y, 1, order));
    return y;
  });
  programs.add("choices", shuffled, x, shuffled(x), 0);
  programs.run("-O0");
}
