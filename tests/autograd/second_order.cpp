// Gradients as values, gradients of gradients, and changes in place that are recorded.
#include "support.hpp"

TEST_CASE("grad gives what is asked for, runs nothing else, and changes no gradient") {
  const Tensor x = tensor({1.0, 2.0}).requires_grad_();
  const Tensor w = tensor({3.0, 4.0}).requires_grad_();
  const Tensor unused = ones({1}).requires_grad_();
  const Tensor trap = record("trap", {w}, w, [](const Tensor&) -> std::vector<Tensor> { fail("trap: it was run"); });
  const Tensor middle = x * x;
  const Tensor y = middle * trap;
  const auto grads =
      grad({y.sum(), middle}, {x, middle, x}, {.grad_outputs = {{}, tensor({1.0, 10.0})}, .retain_graph = true});
  CHECK_CLOSE(grads[1], tensor({4, 14}), 0);
  CHECK_CLOSE(grads[0], tensor({8, 56}), 0);
  CHECK_CLOSE(grads[2], grads[0], 0);
  CHECK(!grads[0].requires_grad());
  CHECK(!x.grad().defined());

  CHECK_ERROR(grad(y.sum(), {w}, {.retain_graph = true}), "trap");
  CHECK_ERROR(grad(y, {x}), "grad", "(2)", "seed");
  CHECK_ERROR(grad(y.sum(), {x, unused}), "grad", "input 1", "allow_unused");
  CHECK_ERROR(grad(y.sum(), {ones({3})}), "grad", "(3)", "does not require");
  CHECK_ERROR(grad(grads[0].sum(), {x}), "grad", "create_graph");
  CHECK(!grad(y.sum(), {unused}, {.allow_unused = true})[0].defined());
  CHECK_CLOSE(grad(y.sum(), {unused}, {.materialize_grads = true})[0], zeros({1}), 0);
  CHECK(grad_enabled());
}

TEST_CASE("derivatives go to any order, and leave no memory behind") {
  const Tensor x = tensor(0.5).requires_grad_();
  const Index live = memory_stats().live_bytes;
  {
    Tensor y = exp(2 * x);
    for (int order = 1; order <= 4; ++order) {
      y = grad(y, {x}, {.create_graph = true})[0];
      CHECK_CLOSE(y, tensor(std::pow(2, order) * std::exp(1)), 1e-14);
    }
    const Tensor step = grad(relu(x), {x}, {.create_graph = true})[0];
    CHECK_CLOSE(grad(step, {x})[0], tensor(0), 0);

    pow(x, 3).backward({}, {.create_graph = true});
    CHECK_CLOSE(grad(x.grad(), {x})[0], tensor(3), 0);
    x.zero_grad();
  }
  CHECK(memory_stats().live_bytes == live);
}

TEST_CASE("a user's op has second derivatives only if it says so") {
  const auto cube = [](bool says_so, bool truly) {
    return [=](const Tensor& x) {
      const auto backward = [x = truly ? x : x.detach()](const Tensor& g) { return std::vector{3 * g * x * x}; };
      return record("cube", {x}, pow(x.detach(), 3), backward, {.twice_differentiable = says_so});
    };
  };
  const Tensor x = tensor({1.0, 2.0}).requires_grad_();
  CHECK(gradgradcheck(cube(true, true), x).ok);
  CHECK(!gradgradcheck(cube(true, false), x).ok);
  CHECK_ERROR(grad(cube(false, true)(x).sum(), {x}, {.create_graph = true}), "cube", "second derivative");

  const Profile profile;
  cube(false, true)(x).sum().backward();
  CHECK(profile.rows().at("cube").forward.calls == 1);
  CHECK(profile.rows().at("cube").backward.calls == 1);
}

TEST_CASE("LP pooling has second derivatives where PyTorch is no reference") {
  manual_seed(0);
  const Tensor x = randn({1, 2, 7});
  for (const double p : {1.0, 2.0, 3.0, 4.0, 0.5, -1.0, -2.0, inf, -inf}) {
    for (const bool absolute : {false, true}) {
      const auto pool = [&](const Tensor& t) { return lp_pool1d(t, p, 3, {.stride = 2, .absolute = absolute}); };
      const GradcheckReport report = gradgradcheck(pool, x);
      INFO(p << ' ' << absolute << ' ' << report);
      CHECK(report.ok);
      // The formula that is differentiated gives the kernel's gradient, at zeros too.
      const Tensor input = (x * (abs(x) > 0.5)).requires_grad_();
      CHECK_CLOSE(grad(pool(input).sum(), {input}, {.create_graph = true})[0], grad(pool(input).sum(), {input})[0],
                  1e-5, 1);
    }
  }
}

TEST_CASE("arithmetic in place is recorded on results and accumulators") {
  const Tensor x = tensor({1.0F, -2.0F}).requires_grad_();
  const Tensor total = zeros({});
  const Tensor alias = total;  // NOLINT(performance-unnecessary-copy-initialization)
  for (int i = 0; i < 3; ++i) {
    const Tensor out = relu(x);  // It has saved its output.
    out += x;
    out *= out;
    total += out.sum().to(float64);
  }
  CHECK(total.dtype() == float32);
  CHECK(alias.item<float>() == 24);
  alias.backward();
  CHECK_CLOSE(x.grad(), tensor({24, -12}), 0);
}

TEST_CASE("arithmetic in place throws where another holder of the data would go wrong") {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor y = x * 2;
  CHECK_ERROR(y[0] += x[0], "add_", "view", "x = x + y");
  CHECK_ERROR(zeros({3}, int64) += x[0], "add_", "int64");
  CHECK_ERROR(y *= ones({2, 2}), "mul_", "(2, 2)");
  {
    const Tensor view = y.unsqueeze(0);
    CHECK_ERROR(y -= 1, "sub_", "x = x - y");
  }
  {
    const Tensor mine = record("mine", {y}, y.clone(), [y](const Tensor& g) { return std::vector{g * y}; });
    CHECK_ERROR(y /= mine, "div_", "op of your own");
    CHECK_NOTHROW(mine += x);
  }
  CHECK_CLOSE(y += x, full({2}, 3), 0);
}
