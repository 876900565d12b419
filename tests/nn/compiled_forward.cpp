// Whatever a forward does, it does the same when it is compiled.
#include <future>
#include <random>

#include "support.hpp"

namespace {

using Function = std::function<Tensor(const Tensor&)>;

// `make` gives a function with state of its own. Three calls of a compiled one must give the values and gradients that
// those of a plain one do, with and without NoGrad. Returns why the last was not one graph.
std::string check_as_eager(const std::function<Function()>& make) {
  std::string reason;
  for (const bool records : {false, true}) {
    const nn::Lambda plain(make()), twin(make());
    const auto fast = nn::compile(twin);
    for (std::uint64_t call = 0; call < 3; ++call) {
      const auto outcome_of = [&](const nn::Layer& network) {
        const RandomScope scope({call});
        const Tensor x = randn({4, 5}, float64).requires_grad_(records);
        const Tensor y = network(x * 1);
        if (y.requires_grad()) sin(y).sum().backward();
        return std::array{y.detach(), records && y.requires_grad() ? x.grad() : zeros({}), rand({1})};
      };
      const auto got = outcome_of(fast);
      const auto expected = outcome_of(plain);
      INFO("call " << call << (records ? ", recorded\n" : "\n") << fast.graph());
      for (std::size_t i = 0; i < got.size(); ++i) CHECK_SUMS(got[i], expected[i], 1e-12);
    }
    reason = fast.why_eager();
  }
  return reason;
}

std::string check_stateless(const Function& function) {
  return check_as_eager([&] { return function; });
}

}  // namespace

TEST_CASE("what needs values or history ends a piece of graph") {
  using T = const Tensor&;
  CHECK(mentions(check_stateless([](T x) { return sin(x).sum().item<double>() > 0 ? x * 2 : -x; }), "item()"));
  CHECK(mentions(check_stateless([](T x) { return x + Tensor(sin(x).array().transpose(0, 1)).sum(); }), "values"));
  CHECK(mentions(check_stateless([](T x) { return gather(x, 1, sin(x).argmax(1, true)); }), "gather"));
  check_stateless(
      [](T x) { return cos(record("mine", {sin(x)}, x.detach() * 3, [](T g) { return std::vector{g}; })); });
  check_stateless(
      [](T x) { return x.requires_grad() ? x * grad(sin(x * x).sum(), {x}, {.create_graph = true})[0] : x; });
  check_stateless([](T x) { return masked_select(sin(x), cos(x) > 0.5) * 2; });
  check_stateless([](T x) { return cross_entropy(x * 2, randint(0, 5, {4})); });
  CHECK(check_stateless([](T x) { return index_select(sin(x), 0, randperm(4)) + dropout(x, 0.5, true); }).empty());
  CHECK(check_stateless([](T) { return ones({2}); }).empty());
  CHECK(check_stateless([](T x) { return x; }).empty());
}

TEST_CASE("a compiled forward changes memory in the order in which it is written") {
  using T = const Tensor&;
  check_stateless([](T x) { return x.requires_grad() ? x += sin(x) : sin(x) + (x += 1); });
  check_stateless([](T x) {
    const Tensor factor = full({4, 5}, 2.0, float64);
    const Tensor shifted = sin(x + factor) * 2;
    return shifted * factor.copy_(4);
  });
  check_stateless([](T x) {
    const Tensor y = sin(x.detach()), row = y[1];
    y += cos(x.detach());
    row *= 3;
    return x * y;
  });
  CHECK(check_stateless([](T x) {
          Tensor total = cos(x);
          for (int i = 1; i < 4; ++i) total += sin(x * i);
          return total;
        }).empty());
  check_stateless([](T x) {
    const Tensor mask = ones({4, 5}, float64);
    const auto cells = mask.mutable_accessor<double, 2>();
    const Tensor first = x + mask;
    cells[1][2] = 7;
    return first * (x + mask);
  });
  check_stateless([](T x) {
    const Tensor mask = ones({4, 5}, float64);
    auto* const cells = mask.array().mutable_data<double>();
    const Tensor first = x + mask;
    cells[3] = 7;
    return first * (x + mask);
  });
  check_stateless([](T x) {
    const Tensor total = zeros({4, 5}, float64);
    auto* const cells = total.array().mutable_data<double>();
    total += sin(x.detach());
    cells[0] = cells[1] + 7;
    return x * total;
  });
  check_as_eager([] {
    return [mean = zeros({5}, float64), variance = ones({5}, float64)](T x) {
      const auto means = mean.accessor<double, 1>();
      const Tensor y = batch_norm(x, mean, variance, {}, {}, {.training = true});
      return y * means[2];
    };
  });
  // The fused formula needs the centre for its gradient, though the plain ops do not.
  check_as_eager([] {
    return [centre = zeros({4, 5}, float64)](T x) {
      Tensor y = tanh(x - centre) * 2;
      centre.copy_(0.5 * centre + x.detach());
      return y;
    };
  });
  check_as_eager([] {
    return [norm = std::make_shared<nn::BatchNorm1d>(5)](T x) {
      norm->to(float64);
      return relu((*norm)(relu((*norm)(x)))) + norm->running_mean;
    };
  });
}

TEST_CASE("the views that a compiled forward gives and keeps share their memory") {
  Tensor kept, row;
  const Tensor weight = randn({3, 4});
  const nn::Lambda model([&](const Tensor& x) {
    kept = sin(x) * 2;
    row = (weight * 2)[1];
    return kept.transpose(0, 1).slice(0, 1, 3);
  });
  const auto fast = nn::compile(model);
  for (int call = 0; call < 2; ++call) {
    const Tensor y = fast(randn({16, 4}));
    y.copy_(9);
    CHECK_CLOSE(kept.slice(1, 1, 3), full({16, 2}, 9), 0);
    CHECK_CLOSE(row, weight[1] * 2, 0);
    row.copy_(0);
  }
}

TEST_CASE("a compiled forward may hand its tensors to other threads") {
  using T = const Tensor&;
  check_stateless([](T x) {
    const Tensor y = sin(x);
    auto other = std::async(std::launch::async, [&] { return cos(y); });
    const Tensor own = y * 2;
    return own + other.get();
  });
  check_as_eager([] {
    return [shift = zeros({4, 5}, float64)](T x) {
      const Tensor y = x + shift;
      std::async(std::launch::async, [&] { shift += 1; }).get();
      return y * (x + shift);
    };
  });
  check_stateless([](T x) {
    const Tensor y = sin(x.detach());
    std::vector<Tensor> rows(4);
    parallel_for(4, [&](Index i) { rows[i] = y[i] * i; });
    return x * stack(rows);
  });
}

TEST_CASE("C++ state that changes from call to call is followed") {
  using T = const Tensor&;
  check_as_eager([] { return [generator = std::mt19937(1)](T x) mutable { return sin(x * (generator() % 1000)); }; });
  check_as_eager([] { return [calls = 0](T x) mutable { return ++calls > 2 ? sin(x) : cos(x); }; });
  check_as_eager([] { return [start = Index{0}](T x) mutable { return ++start, sin(x).slice(1, start, start + 1); }; });
  check_as_eager([] { return [last = zeros({4, 5})](T x) mutable { return x * (last = sin(last + x.detach())); }; });
  check_as_eager([] {
    return [table = Tensor()](T x) mutable { return x + (table.defined() ? table : table = randn({4, 5})); };
  });
  check_stateless([](T x) {
    const Tensor before = rand_like(x);
    manual_seed(3);
    return x * before + rand_like(x);
  });
}

TEST_CASE("an error in a compiled model comes where it would, and spoils no later call") {
  const Tensor table = randn({5, 2});
  nn::BatchNorm1d norm(2);
  const nn::Sequential model(nn::Identity(), nn::Lambda([&](const Tensor& x) { return gather(table, 0, x) * 2; }));
  const auto fast = nn::compile(model);
  CHECK_ERROR(fast(tensor({{9, 0}})), "layer 1", "9");
  fast(tensor({{1, 2}}));
  CHECK_ERROR(fast(tensor({{7, 0}})), "layer 1", "7");
  CHECK_CLOSE(fast(tensor({{4, 0}})), model(tensor({{4, 0}})), 0);

  const nn::Lambda failing([&](const Tensor& x) { return norm(x) + ones({7}); });
  CHECK_ERROR(nn::compile(failing)(full({8, 2}, 10)), "(8, 2)", "(7)");
  CHECK_CLOSE(norm.running_mean, ones({2}), 1e-6);
  check_stateless([](const Tensor& x) {
    try {
      return sin(x).reshape({7});
    } catch (const Error&) {
      return cos(x);
    }
  });
}
