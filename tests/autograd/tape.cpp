#include <thread>

#include "support.hpp"

TEST_CASE("gradients add up over paths and over calls") {
  const Tensor x = tensor({3.0}).requires_grad_();
  const Tensor y = x * x;
  y.retain_grad();
  const Tensor z = y * y + y;
  z.backward({}, {.retain_graph = true});
  CHECK(y.grad().item<double>() == 19);
  CHECK(x.grad().item<double>() == 114);
  z.backward();
  CHECK(x.grad().item<double>() == 228);
  x.zero_grad();
  CHECK(!x.grad().defined());
}

TEST_CASE("a gradient shares its data with nothing") {
  const Tensor a = zeros({3}).requires_grad_();
  const Tensor b = zeros({3}).requires_grad_();
  const Tensor seed = ones({3});
  (a + b).backward(seed);
  a.grad() *= 5;
  (a + a).backward(seed);
  CHECK_CLOSE(a.grad(), full({3}, 7), 0);
  CHECK_CLOSE(b.grad(), ones({3}), 0);
  CHECK_CLOSE(seed, ones({3}), 0);
}

TEST_CASE("a chain of a million ops runs backward and is destroyed") {
  const Index live = memory_stats().live_bytes;
  for (const bool backward : {true, false}) {
    const Tensor x = ones({}).requires_grad_();
    Tensor y = x;
    // Half of the links are held by the backward function as well.
    for (int i = 0; i < 500'000; ++i) y = abs(-y);
    if (backward) {
      y.backward();
      CHECK(x.grad().item<float>() == 1);
    }
  }
  CHECK(memory_stats().live_bytes == live);
}

TEST_CASE("backward frees what ops saved") {
  const Tensor x = ones({1000}).requires_grad_();
  const Index live = memory_stats().live_bytes;
  const Tensor loss = exp(exp(x)).sum();
  CHECK(memory_stats().live_bytes >= live + 8000);
  loss.backward();
  x.zero_grad();
  CHECK(memory_stats().live_bytes < live + 1000);
}

TEST_CASE("misuse of the tape is an error that changes no gradient") {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor w = ones({2});
  const Tensor y = exp(x);
  y.sum().backward();
  x.zero_grad();
  CHECK_ERROR((y + x).sum().backward(), "exp", "already run", "(2)");
  CHECK(!x.grad().defined());

  const Tensor product = (x * w).sum();
  const Tensor total = (x + w).sum();
  w.slice(0, 0, 1) += 1;
  CHECK_ERROR(product.backward(), "mul", "changed in place", "(2)");
  CHECK_NOTHROW(total.backward());  // Adding saves nothing.

  CHECK_ERROR(x += 1, "add_", "NoGrad");
  CHECK_ERROR((x * 2).backward(), "backward", "(2)", "seed");
  CHECK_ERROR((x * 2).backward(ones({3})), "backward", "(3)", "(2)");
  CHECK_ERROR(w.sum().backward(), "backward", "no history");
  CHECK_ERROR(arange(2).requires_grad_(), "requires_grad", "int64");
}

TEST_CASE("users' ops are checked like built-in ones") {
  const Tensor x = ones({2}).requires_grad_();
  const auto op = [&](const std::vector<Tensor>& grads) {
    return record("mine", {x}, zeros({}), [=](const Tensor&) { return grads; });
  };
  op({tensor({1.0, 2.0})}).backward();
  CHECK(x.grad().dtype() == float32);
  CHECK(x.grad().to_vector<int>() == std::vector{1, 2});
  CHECK_ERROR(op({ones({3})}).backward(), "mine", "(3)", "(2)");
  CHECK_ERROR(op({}).backward(), "mine", "0 gradients for 1");
  const Tensor y = op({ones({2})});
  x.detach() += 1;
  CHECK_ERROR(y.backward(), "mine", "changed in place");
}

TEST_CASE("NoGrad nests and holds for one thread") {
  const Tensor x = ones({2}).requires_grad_();
  {
    const NoGrad outer;
    { const NoGrad inner; }
    CHECK(!(x * 2).requires_grad());
    bool recorded = false;
    std::thread([&] { recorded = (x * 2).requires_grad(); }).join();
    CHECK(recorded);
  }
  CHECK((x * 2).requires_grad());
}

TEST_CASE("gradcheck finds a wrong derivative") {
  const auto wrong_at_the_end = [](const Tensor& x) {
    return record("wrong", {x}, x.detach() * 2, [](const Tensor& grad) {
      const Tensor dx = grad * 2;
      dx.flatten().slice(0, -1, dx.numel()) *= 1.01;
      return std::vector{dx};
    });
  };
  for (const Index rows : {2, 50}) {
    const GradcheckReport report = gradcheck(wrong_at_the_end, rand({rows, 3}));
    CHECK(!report.ok);
    CHECK(report.element == Shape{rows - 1, 2});
  }
  CHECK(!gradcheck([](const Tensor& x) { return x.detach(); }, rand({2})).ok);
  CHECK(!gradcheck([](const Tensor& x) { return sqrt(x); }, -ones({2})).ok);
}

TEST_CASE("a profile counts each op once for each pass") {
  const Tensor x = ones({2, 3}).requires_grad_();
  const Profile profile;
  softmax(relu(relu(x)), 1).backward(x);
  CHECK(profile.rows().at("relu").forward.calls == 2);
  CHECK(profile.rows().at("relu").backward.calls == 2);
  CHECK(profile.rows().at("softmax").forward.calls == 1);
  CHECK(!profile.rows().contains("exp"));
  CHECK(text(profile).find("softmax") != std::string::npos);
}

TEST_CASE("DetectAnomaly names the first op that gives NaN") {
  const Tensor x = tensor({0.0, 1.0}).requires_grad_();
  CHECK(std::isnan(exp(log(x - 1)).sum().item<double>()));
  const DetectAnomaly guard;
  CHECK_ERROR(exp(log(x - 1)).sum(), "log: its value", "(2)");
  CHECK_ERROR((sqrt(x) * x).sum().backward(), "sqrt: backward gave NaN");
  CHECK_NOTHROW(pow(x, 0).sum().backward());
}

TEST_CASE("the tape prints as Graphviz text") {
  const Tensor x = ones({2, 3}).requires_grad_();
  CHECK(to_dot((x * x).sum(0), {{"a \"b\" & \\", x}}) == R"dot(digraph tape {
  n0 [label="sum\n(3)", shape=box];
  n1 -> n0;
  n1 [label="mul\n(2, 3)", shape=box];
  n2 -> n1;
  n2 -> n1;
  n2 [label="a \"b\" &amp; \\\n(2, 3)", shape=ellipse];
}
)dot");
}

TEST_CASE("the ops of one loss are drawn in one box") {
  const Tensor x = ones({2, 3}).requires_grad_();
  const std::string dot = to_dot(mse_loss(x * 2, x) + cross_entropy(x, zeros({2}, int64)));
  CHECK(dot.find(R"(subgraph cluster_n1 { label="mse_loss"; n1; n3; n5; })") != std::string::npos);
  CHECK(dot.find(R"(subgraph cluster_n2 { label="cross_entropy"; n2; n4;)") != std::string::npos);
}

TEST_CASE("a tensor says what it is, and an inner one how to keep its gradient") {
  const Tensor x = ones({2, 3}).requires_grad_();
  const Tensor inner = x.transpose(0, 1);
  CHECK(x.describe() == "float32 (2, 3), strides (3, 1), leaf");
  inner.sum().backward();
  CHECK(x.describe() == "float32 (2, 3), strides (3, 1), leaf, has a gradient");
  CHECK(inner.describe() == "float32 (3, 2), strides (1, 3), result of transpose");
  CHECK(tensor({1.0}).describe() == "float64 (1), strides (1), no history");
  CHECK(Tensor().describe() == "undefined");
  CHECK_ERROR(inner.grad() * 2, "retain_grad");
}

TEST_CASE("an infinite gradient does not reach the operand that lost") {
  const Tensor a = tensor({0.0, -1.0}).requires_grad_();
  const Tensor b = tensor({-1.0, 0.0}).requires_grad_();
  sqrt(maximum(a, b)).sum().backward();
  CHECK(a.grad().to_vector<double>() == std::vector<double>{inf, 0});
  CHECK(b.grad().to_vector<double>() == std::vector<double>{0, inf});
}

TEST_CASE("gradcheck restores a leaf when the function throws") {
  const Tensor x = ones({1}, float64).requires_grad_();
  const auto picky = [&] {
    check(x.item<double>() == 1, "picky: not 1");
    return x * 2;
  };
  CHECK_ERROR(gradcheck_leaves(picky, {{"x", x}}), "picky");
  CHECK(x.item<double>() == 1);
}
