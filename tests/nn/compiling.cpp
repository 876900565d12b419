// What a compiled model follows, when it plans, and what it fuses.
#include <tarn/core/parallel.hpp>

#include "support.hpp"

namespace {

struct CountedBlock : nn::Layer {
  nn::Conv2d& conv = add("conv", nn::Conv2d(8, 8, 3, {.padding = 1}));
  nn::BatchNorm2d& norm = add("norm", nn::BatchNorm2d(8));
  nn::MaxPool2d& pool = add("pool", nn::MaxPool2d(2));
  Tensor mask = ones({8, 1, 1});  // Not registered.
  double gain = 1;
  bool flips = false;
  mutable int calls = 0;

  Tensor forward(const Tensor& x) const override {
    ++calls;
    const Tensor y = pool(relu(norm(conv(x)) + x)) * gain;
    if (flips) return -y;
    return mask.defined() ? y * mask : y;
  }
};

}  // namespace

TEST_CASE("compile runs forward in each call, and plans once for each kind of call") {
  CountedBlock model;
  const auto fast = nn::compile(model);
  for (int round = 0; round < 3; ++round) {
    for (const bool trains : {true, false}) {
      model.train(trains);
      CHECK(fast.is_training() == trains);
      fast(randn({2, 8, 6, 6})).sum().backward();
      const NoGrad no_grad;
      fast(randn({2, 8, 6, 6}));
      fast(randn({1, 8, 4, 6}));
    }
  }
  CHECK(model.calls == 18);
  CHECK(fast.graph_count() == 6);
  CHECK(model.norm.num_batches_tracked.item<Index>() == 9);
  for (Index width = 2; width < 30; ++width) fast(randn({1, 8, 2, width}));
  CHECK(fast.graph_count() == nn::Compiled::most_graphs);
  fast.reset();
  CHECK(fast.graph_count() == 0);
  CHECK(fast.parameters().size() == 4);
  CHECK(model.load_state_dict(fast.state_dict()).missing.empty());
  CHECK(nn::Compiled(fast).load_state_dict(fast.state_dict()).missing.empty());
  CHECK(fast.output_shape({2, 8, 6, 6}) == Shape{2, 8, 3, 3});
}

TEST_CASE("a compiled model follows each change to its model") {
  for (const bool records : {false, true}) {
    CountedBlock model;
    model.eval();
    const auto fast = nn::compile(model);
    Tensor x = randn({4, 8, 6, 6});
    const Tensor old_weight = model.conv.weight, old_mask = model.mask;
    const auto after = [&](const char* what, const std::function<void()>& change) {
      INFO(what);
      std::optional<NoGrad> no_grad(std::in_place);
      change();
      if (records) no_grad.reset();
      const Tensor y = fast(x);
      CHECK_SUMS(y, model(x), 1e-4);
      CHECK(y.requires_grad() == model(x).requires_grad());
      CHECK(fast.why_eager().empty());
    };
    after("nothing", [] {});
    after("a step", [&] { model.conv.weight *= 2; });
    after("raw memory", [&] { model.conv.bias.array().mutable_data<float>()[1] = 5; });
    after("running moments", [&] { model.norm.running_mean += 0.5; });
    after("a load", [&] { model.load_state_dict(CountedBlock().state_dict()); });
    after("set_data", [&] { model.conv.weight.set_data(randn({8, 8, 3, 3}).array()); });
    after("an assigned weight", [&] { model.conv.weight = randn({8, 8, 3, 3}).requires_grad_(); });
    after("no bias", [&] { model.conv.bias = Tensor(); });
    after("an assigned layer", [&] { model.conv = nn::Conv2d(8, 8, 1); });
    after("one without weights", [&] { model.pool = nn::MaxPool2d(3); });
    after("other windows that give the same shape", [&] { model.pool = nn::MaxPool2d(4, 2); });
    after("the mode of one layer", [&] { model.norm.train(); });
    after("and back", [&] { model.norm.eval(); });
    after("a plain tensor in place", [&] { model.mask *= 3; });
    after("a plain tensor assigned while a copy lives", [&] { model.mask = randn({8, 1, 1}); });
    after("no such tensor", [&] { model.mask = Tensor(); });
    after("and one again", [&] { model.mask = randn({8, 1, 1}); });
    after("a number", [&] { model.gain = 2; });
    after("a branch", [&] { model.flips = true; });
    after("freezing", [&] { model.requires_grad_(false); });
    after("the dtype", [&] { model.to(float64), x = x.to(float64); });
  }
}

TEST_CASE("a compiled model follows the members of tarn's own layers") {
  nn::Sequential model(nn::Linear(6, 6), nn::LeakyReLU(), nn::Softmax(1));
  const auto fast = nn::compile(model);
  const Tensor x = randn({16, 6});
  for (const bool records : {false, true}) {
    std::optional<NoGrad> no_grad;
    if (!records) no_grad.emplace();
    for (const double slope : {0.01, 0.5, 2.0}) {
      dynamic_cast<nn::LeakyReLU&>(model[1]).negative_slope = slope;
      const Index axis = dynamic_cast<nn::Softmax&>(model[2]).dim = slope == 0.5 ? 0 : 1;
      const Tensor sums = model[0](x);
      CHECK_SUMS(fast(x), softmax(where(sums > 0, sums, sums * slope), axis), 1e-5);
    }
  }
}

TEST_CASE("a prediction with built-in layers alone follows each change to them") {
  nn::Sequential model(nn::Conv2d(3, 3, 3, {.padding = 1}), nn::BatchNorm2d(3), nn::GELU(), nn::MaxPool2d(2),
                       nn::Residual(nn::Sequential{nn::ELU(), nn::Dropout(0.5)}));
  model.eval();
  const NoGrad no_grad;
  const auto fast = nn::compile(model);
  auto& conv = dynamic_cast<nn::Conv2d&>(model[0]);
  auto& norm = dynamic_cast<nn::BatchNorm2d&>(model[1]);
  nn::Sequential& body = dynamic_cast<nn::Residual&>(model[4]).body;
  HookHandle hook;
  std::optional<Accessor<float, 1>> cells;
  const std::vector<std::function<void()>> changes{
      [] {},
      [&] { conv.weight *= 2; },
      [&] { conv.weight = conv.weight.transpose(0, 1); },
      [&] { conv.bias = Tensor(); },
      [&] { conv = nn::Conv2d(3, 3, 3, {.padding = 2, .dilation = 2}); },
      [&] { norm.running_var *= 0.5, std::swap(norm.weight, norm.running_var); },
      [&] { norm.bias.set_data(randn({3}).array()); },
      [&] { cells = norm.running_mean.mutable_accessor<float, 1>(); },
      [&] { (*cells)[1] = 2, cells.reset(); },
      [&] { dynamic_cast<nn::GELU&>(model[2]).approximate = Approximate::tanh; },
      [&] { dynamic_cast<nn::ELU&>(body[0]).alpha = 3; },
      [&] { dynamic_cast<nn::MaxPool2d&>(model[3]) = nn::MaxPool2d(3, 2, 1); },
      [&] { body[1].train(); },
      [&] { body.replace(1, nn::Tanh()); },
      [&] { body.push_back(nn::Sigmoid()); },
      [&] { hook = norm.register_forward_hook([](const Tensor&, const Tensor& y) { return y * 2; }); },
      [&] { hook.remove(); },
      [&] { norm.train(); },
  };
  for (std::size_t change = 0; change < changes.size(); ++change) {
    changes[change]();
    for (std::uint64_t call = 0; call < 3; ++call) {
      const Tensor x = in_each_layout(randn({2, 3, 6, 6}))[call / 2];
      const auto seeded = [&](const nn::Layer& network) {
        const RandomScope scope({call});
        return network(x);
      };
      INFO("change " << change << ", call " << call);
      CHECK_SUMS(seeded(fast), seeded(model), 2e-5);
    }
  }
}

TEST_CASE("a number that changes in each call needs no new plan") {
  struct Annealed : nn::Layer {
    nn::Conv2d& conv = add("conv", nn::Conv2d(4, 4, 3));
    nn::BatchNorm2d& norm = add("norm", nn::BatchNorm2d(4, {.momentum = std::nullopt}));
    double t = 1;
    Tensor forward(const Tensor& x) const override {
      const Tensor y = leaky_relu(norm(conv(x) / t), t / 10) * t;
      const Tensor powered = pow(clamp(y, 0.1, 1 + t), t) + dropout(y, t / 10, true);
      return pad(softmax(powered / t, 1), {1, 1}, {.value = t})
          .slice(3, static_cast<Index>(t), static_cast<Index>(t) + 2);
    }
  };
  for (const bool trains : {false, true}) {
    Annealed model, twin;
    twin.load_state_dict(model.state_dict());
    const auto fast = nn::compile(model);
    std::optional<NoGrad> no_grad;
    if (!trains) no_grad.emplace();
    for (Annealed* each : {&model, &twin}) each->train(trains);
    for (std::uint64_t call = 0; call < 8; ++call) {
      model.t = twin.t = 1 + 0.4 * static_cast<double>(call);
      const Tensor x = randn({8, 4, 6, 6});
      const auto seeded = [&](const nn::Layer& network) {
        const RandomScope scope({call});
        return network(x);
      };
      CHECK_SUMS(seeded(fast), seeded(twin), 1e-4);
      CHECK_SUMS(model.norm.running_var, twin.norm.running_var, 1e-5);
    }
    CHECK(fast.graph_count() == 1);
    CHECK(fast.why_eager().empty());
  }
}

TEST_CASE("a compiled model follows layers that are replaced, added or outside its tree") {
  nn::Dropout outside(0.5);
  nn::Sequential model(nn::Linear(3, 3), nn::ReLU(), nn::Lambda([&](const Tensor& x) { return outside(x); }));
  const auto fast = nn::compile(model);
  const Tensor x = randn({50, 3});
  fast(x);
  outside.eval();
  CHECK_SUMS(fast(x), model(x), 1e-5);
  model.replace(1, nn::Tanh());
  CHECK_SUMS(fast(x), model(x), 1e-5);
  model.push_back(nn::Sigmoid());
  CHECK_SUMS(fast(x), model(x), 1e-5);

  const nn::Sequential outer(fast, nn::Softmax(1));
  const auto nested = nn::compile(outer);
  CHECK_SUMS(nested(x), softmax(model(x), 1), 1e-5);
  CHECK(mentions(nested.graph(), "linear"));
}

TEST_CASE("a plan keeps apart what only looks the same") {
  const Tensor first = randn({3, 4});
  const Tensor second = randn({3, 4});
  const nn::Lambda model([&](const Tensor& x) { return x - first; });
  const auto fast = nn::compile(model);
  CHECK_CLOSE(fast(first), zeros({3, 4}), 0);
  CHECK_CLOSE(fast(second), second - first, 0);

  const nn::Linear fc(4, 4);
  const auto quick = nn::compile(fc);
  const NoGrad no_grad;
  for (const Tensor& x : {fc.weight, ones({4, 4})}) CHECK_SUMS(quick(x), fc(x), 1e-5);
}

TEST_CASE("a long compiled forward does not keep all its tensors") {
  const NoGrad no_grad;
  const Tensor outside = randn({256, 1024});
  const Tensor lent = randn({256, 1024});
  lent.array().mutable_data<float>();
  using Turn = std::function<Tensor(const Tensor&)>;
  for (const Turn& turn : std::vector<Turn>{[](const Tensor& h) { return h * 0.9 + randn_like(h); },
                                            [](const Tensor& h) { return h * 0.9 + full_like(h, 1); },
                                            [&](const Tensor& h) { return h * 0.9 + lent; }}) {
    for (const bool from_outside : {false, true}) {
      const nn::Lambda model([&](const Tensor& x) {
        const RandomScope scope({.seed = 1});
        Tensor h = from_outside ? outside : x;
        for (int i = 0; i < 200; ++i) h = turn(h);
        return h + x;
      });
      const Tensor x = randn({256, 1024});
      release_cached_memory();
      const Index before = memory_stats().live_bytes;
      const Tensor y = nn::compile(model)(x);
      CHECK(memory_stats().peak_bytes - before < 110 * x.numel() * 4);
      CHECK_SUMS(y, model(x), 1e-5);
    }
  }
}

TEST_CASE("with checks, a graph is fused once it has come again") {
  const nn::Sequential model(nn::Linear(3, 3), nn::ReLU());
  const auto fast = nn::compile(model, {.checks = 2});
  const NoGrad no_grad;
  for (int call = 0; call < 4; ++call) {
    const Tensor x = randn({5, 3});
    CHECK_SUMS(fast(x), model(x), 1e-5);
    CHECK(mentions(fast.graph(), "linear+relu") == (call >= 2));
  }
}

TEST_CASE("a write through an accessor or a pointer that was kept reaches a convolution") {
  const NoGrad no_grad;
  const Tensor x = ones({1, 16, 8, 8});
  for (const bool by_pointer : {false, true}) {
    nn::Conv2d conv(16, 16, 3, {.bias = false});
    conv.weight.copy_(0);
    const auto fast = nn::compile(conv);
    std::optional<Accessor<float, 4>> weights;
    if (!by_pointer) weights.emplace(conv.weight.mutable_accessor<float, 4>());
    float& first = by_pointer ? *conv.weight.array().mutable_data<float>() : (*weights)[0][0][0][0];
    for (const float value : {1.0F, 2.0F, 3.0F}) {
      first = value;
      if (value == 3) weights.reset();
      CHECK_SUMS(conv(x)[0][0], full({6, 6}, value), 1e-5);
      CHECK_SUMS(fast(x)[0][0], full({6, 6}, value), 1e-5);
    }
  }
}

TEST_CASE("a compiled layer whose model has ended throws") {
  auto model = std::make_unique<nn::Linear>(2, 2);
  auto fast = nn::compile(*model);
  model = nullptr;
  CHECK_ERROR(fast(ones({1, 2})), "compile", "ended");
  CHECK_ERROR(fast.parameters(), "compile", "ended");
  CHECK_ERROR(fast.eval(), "compile", "ended");
  CHECK_ERROR(text(fast), "compile", "ended");
}

TEST_CASE("a compiled block is fused, and its outputs are its caller's own") {
  CountedBlock model;
  const auto fast = nn::compile(model);
  const Tensor x = randn({16, 8, 12, 12}).channels_last();
  fast(x);
  CHECK(mentions(fast.graph(), "batch_norm+add+relu("));
  model.eval();
  const NoGrad no_grad;
  const Tensor first = fast(x);
  const Tensor copy = first.clone();
  INFO(fast.graph());
  CHECK(mentions(fast.graph(), "Conv2d+batch_norm+add+relu(x, x)"));
  CHECK(mentions(fast.graph(), "in 8 micro-batches"));
  fast(x * 2);
  CHECK_CLOSE(first, copy, 0);
  CHECK(fast(zeros({0, 8, 12, 12})).shape() == Shape{0, 8, 6, 6});
}

TEST_CASE("a steady call takes memory for its output alone") {
  const Using one(simd_levels().back(), 1);
  if (simd_level() == "scalar") {
    SUCCEED("The plain loops take memory of their own.");
    return;
  }
  const auto model = example_model("resnet8");
  model->eval();
  const NoGrad no_grad;
  const auto fast = nn::compile(*model);
  for (const Index batch : {1, 16}) {
    const Tensor x = randn({batch, 3, 32, 32});
    fast(x);
    release_cached_memory();
    const Index before = memory_stats().system_allocations;
    const Tensor y = fast(x);
    CHECK(memory_stats().system_allocations - before == 1);
  }
}

TEST_CASE("a hook sees each compiled call, and what it keeps has its history") {
  CountedBlock model;
  const auto fast = nn::compile(model);
  const Tensor x = randn({2, 8, 4, 4});
  Tensor maps;
  HookHandle handle = model.norm.register_forward_hook([&](const Tensor&, const Tensor& y) { maps = y; });
  const auto slopes_under = [&](const nn::Layer& network) {
    const Tensor score = network(x).sum();
    return std::pair(maps, grad(score, {maps})[0]);
  };
  const auto [expected_maps, expected_slopes] = slopes_under(model);
  for (int call = 0; call < 2; ++call) {
    const auto [got_maps, got_slopes] = slopes_under(fast);
    CHECK_SUMS(got_maps, expected_maps, 1e-5);
    CHECK_SUMS(got_slopes, expected_slopes, 1e-5);
  }
  CHECK(fast.why_eager().empty());
  handle = model.norm.register_forward_hook([&](const Tensor&, const Tensor& y) { y.sum().item<double>(); });
  fast(x);
  CHECK(fast.why_eager() == "forward reads the values of a tensor, as item() and data() do, in layer norm");
  CHECK(mentions(fast.graph(), "and then:"));
  CHECK(model.norm.num_batches_tracked.item<Index>() == 4);
  const DetectAnomaly watching;
  CHECK_ERROR(fast(x * not_a_number), "NaN");
}
