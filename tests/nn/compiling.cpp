// What a compiled model follows, what it refuses, and what it fuses.
#include <tarn/core/parallel.hpp>

#include <random>

#include "support.hpp"

namespace {

struct CountedBlock : nn::Layer {
  nn::Conv2d& conv = add("conv", nn::Conv2d(8, 8, 3, {.padding = 1}));
  nn::BatchNorm2d& norm = add("norm", nn::BatchNorm2d(8));
  nn::MaxPool2d& pool = add("pool", nn::MaxPool2d(2));
  Tensor mask = ones({8, 1, 1});  // Not registered.
  double gain = 1;
  mutable int calls = 0;

  Tensor forward(const Tensor& x) const override {
    ++calls;
    return pool(relu(norm(conv(x)) + x)) * mask * gain;
  }
};

bool mentions(const std::string& whole, const std::string& part) { return whole.find(part) != std::string::npos; }

// Three calls on new inputs must each run the function, for a reason that has these words.
void check_runs_eagerly(const std::function<Tensor(const Tensor&)>& function, const std::string& words) {
  int calls = 0;
  const nn::Lambda model([&](const Tensor& x) { return ++calls, function(x); });
  const auto fast = nn::compile(model);
  for (int call = 1; call <= 3; ++call) {
    fast(randn({4, 3}).requires_grad_() * 2);
    INFO(words << ": " << fast.why_eager());
    CHECK(calls == call);
    CHECK(mentions(fast.why_eager(), words));
    CHECK(fast.graph().empty());
  }
}

}  // namespace

TEST_CASE("compile runs forward once for each kind of call") {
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
  CHECK(model.calls == 6);
  CHECK(fast.graph_count() == 6);
  CHECK(model.norm.num_batches_tracked.item<Index>() == 9);
  for (Index width = 2; width < 30; ++width) fast(randn({1, 8, 2, width}));
  CHECK(fast.graph_count() == nn::Compiled::most_graphs);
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
    const Tensor old_weight = model.conv.weight;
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
    after("the mode of one layer", [&] { model.norm.train(); });
    after("and back", [&] { model.norm.eval(); });
    after("a plain tensor in place", [&] { model.mask *= 3; });
    after("a plain tensor assigned", [&] { model.mask = randn({8, 1, 1}); });
    after("freezing", [&] { model.requires_grad_(false); });
    after("the dtype", [&] { model.to(float64), x = x.to(float64); });
    after("a number, with reset", [&] { model.gain = 2, fast.reset(); });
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

TEST_CASE("a hook makes calls eager for as long as it lives") {
  CountedBlock model;
  const auto fast = nn::compile(model);
  const Tensor x = randn({2, 8, 4, 4});
  fast(x);
  int seen = 0;
  HookHandle handle = model.norm.register_forward_hook([&](const Tensor&, const Tensor&) { ++seen; });
  for (int call = 0; call < 3; ++call) fast(x);
  CHECK(seen == 3);
  CHECK(fast.why_eager() == "there is a forward hook, in layer norm");
  handle.remove();
  fast(x);
  CHECK(fast.why_eager().empty());
  CHECK(model.calls == 4);
  CHECK(model.norm.num_batches_tracked.item<Index>() == 5);
  const DetectAnomaly watching;
  CHECK_ERROR(fast(x * not_a_number), "NaN");
}

TEST_CASE("what cannot be replayed runs eagerly, and says why") {
  using T = const Tensor&;
  Tensor kept = zeros({4, 3});
  const Tensor other = ones({3});
  check_runs_eagerly([](T x) { return x.sum().item<double>() > 0 ? x : -x; }, "item()");
  check_runs_eagerly([&](T x) { return x * other.at<double>({0}); }, "reaches the values");
  check_runs_eagerly([](T x) { return record("mine", {x}, x.detach(), [](T g) { return std::vector{g}; }); }, "mine");
  check_runs_eagerly([](T x) { return x + Tensor(x.array().transpose(0, 1)).sum(); }, "other than by ops");
  check_runs_eagerly([](T x) { return x.array().mutable_bytes(), x * 2; }, "writes");
  check_runs_eagerly([](T x) { return x += 1; }, "its input");
  check_runs_eagerly([&](T x) { return kept = (x * 2).detach(); }, "keeps a tensor");
  check_runs_eagerly([&](T x) { return x * (other += 1); }, "also changes");
  check_runs_eagerly([](T x) { return x.retain_grad(), x * 2; }, "retain_grad");
  check_runs_eagerly([](T x) { return grad(sin(x).sum(), {x})[0]; }, "backward");
  check_runs_eagerly([](T x) { return index_select(x, 0, randperm(4)); }, "random numbers");
  check_runs_eagerly([](T) { return ones({2}); }, "does not depend");
}

TEST_CASE("a trace keeps apart what only looks the same") {
  const Tensor first = randn({3});
  const Tensor second = randn({3});
  const auto on_second = [&](const std::function<Tensor(const Tensor&)>& function) {
    const nn::Lambda model(function);
    const auto fast = nn::compile(model);
    for (int call = 0; call < 2; ++call) fast(first);
    Tensor y = fast(second);
    CHECK(fast.why_eager().empty());
    return y;
  };
  CHECK_CLOSE(on_second([&](const Tensor& x) { return x - first; }), second - first, 0);
  CHECK_CLOSE(on_second([](const Tensor& x) { return x; }), second, 0);
  const auto rewrites_a_constant = [](const Tensor& x) {
    const Tensor factor = full({3}, 2);
    const Tensor doubled = x * factor;
    return doubled * factor.copy_(4);
  };
  CHECK_CLOSE(on_second(rewrites_a_constant), second * 8, 0);
  Tensor lazy;
  CHECK_CLOSE(on_second([&](const Tensor& x) { return x * (lazy.defined() ? lazy : lazy = full({3}, 2)); }), second * 2,
              0);
  const Tensor total = zeros({3});
  on_second([&](const Tensor& x) { return total += x, x * 2; });
  CHECK_SUMS(total, 2 * first + second, 1e-6);
}

TEST_CASE("checks find a forward that changes from call to call") {
  std::mt19937 generator(1);
  const nn::Lambda model([&](const Tensor& x) { return x * static_cast<double>(generator() % 1000); });
  const auto fast = nn::compile(model, {.checks = 1});
  std::mt19937 twin(1);
  for (int call = 0; call < 4; ++call) CHECK(fast(ones({1})).item<double>() == static_cast<double>(twin() % 1000));
  CHECK(mentions(fast.why_eager(), "not do the same"));

  Index start = 0;
  const nn::Lambda crop([&](const Tensor& x) { return ++start, x.slice(0, start, start + 1); });
  const auto moving = nn::compile(crop, {.checks = 1});
  for (Index call = 1; call < 5; ++call) CHECK(moving(arange(9)).item<Index>() == call);

  CountedBlock block;
  const auto steady = nn::compile(block, {.checks = 2});
  for (int call = 0; call < 5; ++call) steady(randn({2, 8, 4, 4}));
  CHECK(block.calls == 3);
  CHECK(block.norm.num_batches_tracked.item<Index>() == 5);
}

TEST_CASE("state that forward makes or assigns is not frozen") {
  Tensor table;
  const nn::Lambda lazy(
      [&](const Tensor& x) { return x + (table.defined() ? table : table = ones({9})).slice(0, 0, 1); });
  const auto fast = nn::compile(lazy);
  for (int call = 0; call < 3; ++call) fast(zeros({1}));
  table *= 5;
  CHECK(fast(zeros({1})).item<double>() == 5);
  CHECK(fast.why_eager().empty());
  table += ones({9}).requires_grad_();  // The graph's hold on it does not count as a view.
  CHECK(fast(zeros({1})).item<double>() == 6);

  struct Summing : nn::Layer {
    mutable Tensor total = buffer("total", zeros({1}));
    Tensor forward(const Tensor& x) const override { return total = total + x; }
  } summing;
  const auto running = nn::compile(summing);
  for (int call = 1; call < 5; ++call) CHECK(running(ones({1})).item<double>() == call);
  CHECK(running.graph_count() == 1);
}

TEST_CASE("an error in a compiled model names its layer, and spoils no later call") {
  const Tensor table = randn({5, 2});
  const nn::Sequential model(nn::Identity(), nn::Lambda([&](const Tensor& x) { return gather(table, 0, x) * 2; }));
  const auto fast = nn::compile(model);
  CHECK_ERROR(fast(tensor({{9, 0}})), "layer 1", "9");
  fast(tensor({{1, 2}}));
  CHECK_ERROR(fast(tensor({{7, 0}})), "layer 1", "7");
  CHECK_CLOSE(fast(tensor({{4, 0}})), model(tensor({{4, 0}})), 0);
}

TEST_CASE("a compiled block is fused, and its outputs are its caller's own") {
  if (simd_level() == "scalar") return;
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
  CHECK(mentions(fast.graph(), "in 8 pieces"));
  fast(x * 2);
  CHECK_CLOSE(first, copy, 0);
  CHECK(fast(zeros({0, 8, 12, 12})).shape() == Shape{0, 8, 6, 6});
}

TEST_CASE("a steady call takes memory for its output alone") {
  if (simd_level() == "scalar") return;
  const Using one(simd_level(), 1);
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
