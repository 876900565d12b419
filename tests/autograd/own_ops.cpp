// Ops that a user writes, held to the derivatives of x^3 and to eager results.
#include "own_ops.hpp"

#include "support.hpp"

namespace {

using own::cube;

struct ReadsOutputOnly {
  static constexpr const char* name = "my_exp";
  static Value value(const Inputs& in) { return exp(Tensor(in[0])); }
  static Reads reads(const Outlines&) { return {.output = true}; }
  static Grads gradient(const Backprop& b) { return {b.grad * b.output()}; }
  static Tensor formula(const std::vector<Tensor>& in) { return exp(in[0]); }
};

// It counts on the layout that its input has eagerly.
struct ScaledRows {
  static constexpr const char* name = "scaled_rows";
  double factor;
  static Inferred infer(const Outlines& in) { return Array::outline(in[0].shape(), in[0].dtype()); }
  static Samples samples(int) { return Samples::first_input; }
  Value value(const Inputs& in) const {
    const Array y = Array::empty(in[0].shape(), float32);
    for (Index i = 0; i < y.numel(); ++i) y.writable<float>()[i] = static_cast<float>(factor) * in[0].data<float>()[i];
    return y;
  }
};

struct Counted : own::WithShape {
  int* calls;
  Value value(const Inputs& in) const {
    ++*calls;
    return ValueOnly::value(in);
  }
  bool operator==(const Counted& other) const noexcept { return calls == other.calls; }
};

struct WrongShape : own::GradientInOps {
  static Inferred infer(const Outlines& in) { return outline_like(in[0], in[0].shape().with(0, 2), in[0].dtype()); }
};

struct TooManyGradients : own::WithShape {
  static Grads gradient(const Backprop& b) { return {b.grad, b.grad}; }
};

struct DoublesInPlace : own::WithShape {
  static Grads gradient(const Backprop& b) { return {b.grad *= 2}; }
};

struct MissingInput {
  static constexpr const char* name = "pair";
  static Value value(const Inputs& in) { return in[1]; }
};

// The identity, with the gradient turned round.
struct Reversal {
  static constexpr const char* name = "reversal";
  static Inferred infer(const Outlines& in) { return outline_like(in[0]); }
  static Value value(const Inputs& in) { return in[0]; }
  static Grads gradient(const auto& b) { return {-b.grad}; }
  static Tensor formula(const std::vector<Tensor>& in) { return in[0]; }
};

struct PartlyInLoops : own::WithShape {
  static Grads gradient(const Backprop& b) {
    return {b.grad * Tensor(own::by_loop(b.input(0).array(), 3, 2, Array::full({}, 1, float64)))};
  }
};

struct KeepsTensor : own::WithShape {
  Tensor mask;
  Value value(const Inputs& in) const { return Tensor(in[0]) * mask; }
};

struct ComputesInInfer : own::ValueOnly {
  static Inferred infer(const Outlines& in) { return (Tensor(in[0]) * 2).array(); }
};

// Its second input has samples too, though it does not say so.
struct Picking {
  static constexpr const char* name = "picking";
  static Inferred infer(const Outlines& in) { return outline_like(in[1], in[1].shape(), in[0].dtype()); }
  static Samples samples(int) { return Samples::first_input; }
  static Value value(const Inputs& in) { return gather(Tensor(in[0]), 1, Tensor(in[1]).slice(0, 0, in[0].size(0))); }
};

Tensor second_derivative(const std::function<Tensor(const Tensor&)>& f, const Tensor& x) {
  return grad(grad(f(x).sum(), {x}, {.create_graph = true})[0].sum(), {x})[0];
}

}  // namespace

TEST_CASE("a user's op has first and second derivatives, from its gradient or from its formula") {
  const Tensor x = randn({3, 4}, float64).requires_grad_();
  const Tensor values = x.detach();
  for (const auto f : {cube<own::GradientInOps>, cube<own::WithFormula<own::WithShape>>,
                       cube<own::WithFormula<own::GradientInLoops>>, cube<own::WithFormula<PartlyInLoops>>}) {
    CHECK_CLOSE(f(x), values * values * values, 1e-14);
    CHECK_CLOSE(grad(f(x).sum(), {x})[0], 3 * values * values, 1e-14);
    CHECK_CLOSE(second_derivative(f, x), 6 * values, 1e-14);
    CHECK(gradgradcheck(f, values).ok);
  }
  CHECK_CLOSE(second_derivative([](const Tensor& v) { return apply(ReadsOutputOnly(), {v}); }, x), exp(values), 1e-14);
}

TEST_CASE("a gradient that is written in loops has no second derivative, and says so") {
  const Tensor x = randn({3}, float64).requires_grad_();
  CHECK(gradcheck(cube<own::GradientInLoops>, x.detach()).ok);
  CHECK_ERROR(second_derivative(cube<own::GradientInLoops>, x), "cube", "no second derivative", "formula");
  CHECK_ERROR(second_derivative([](const Tensor& v) { return sin(cube<own::GradientInLoops>(v)); }, x), "cube");
}

TEST_CASE("a gradient that differs from its formula's on purpose holds under create_graph too") {
  const Tensor x = randn({3}, float64).requires_grad_();
  const auto f = [](const Tensor& v) { return sin(apply(Reversal(), {v})); };
  CHECK_CLOSE(grad(f(x).sum(), {x}, {.create_graph = true})[0], -cos(x), 1e-14);
  CHECK_CLOSE(second_derivative(f, x), -sin(x), 1e-14);
}

TEST_CASE("an op that gives its input gives a copy, eagerly and compiled") {
  const Tensor weight = ones({20});
  const nn::Lambda model([&](const Tensor& x) {
    const Tensor h = x * 2, y = apply(Reversal(), {h});
    y += 1;
    return y + h;
  });
  const nn::Lambda of_weight([&](const Tensor&) { return apply(Reversal(), {weight * 2}); });
  const auto fast = nn::compile(of_weight);
  CHECK_CLOSE(model(ones({20})), full({20}, 5), 0);
  CHECK_CLOSE(nn::compile(model)(ones({20})), full({20}, 5), 0);
  fast(ones({1})) += 1;
  CHECK_CLOSE(fast(ones({1})), full({20}, 2), 0);
}

TEST_CASE("an op is not given a few samples of one input and all of another") {
  const nn::Lambda model([](const Tensor& x) { return apply(Picking(), {x * 2, x.argmax(1, true)}); });
  const Tensor x = randn({64, 5});
  CHECK_CLOSE(nn::compile(model)(x), 2 * x.amax(1, true), 0);
}

TEST_CASE("a user's op shows in a profile") {
  const Profile profile;
  cube<own::GradientInOps>(randn({3}).requires_grad_()).sum().backward();
  CHECK(profile.rows().at("cube").forward.calls == 1);
  CHECK(profile.rows().at("cube").backward.calls == 1);
}

TEST_CASE("a user's op is a part of the graph if it tells its outline, and else ends a piece") {
  const auto around = [](Tensor (*op)(const Tensor&)) {
    return nn::Lambda([op](const Tensor& x) { return tanh(op((x + 1).slice(1, 0, 8, 2)) * 0.5); });
  };
  const nn::Lambda whole = around(cube<own::GradientInOps>);
  const auto fast = nn::compile(whole);
  const Tensor x = randn({3, 8}).requires_grad_();
  CHECK_CLOSE(fast(x), whole(x), 1e-6);
  CHECK(fast.why_eager().empty());
  CHECK(mentions(fast.graph(), "cube("));
  CHECK_SUMS(grad(fast(x).sum(), {x})[0], grad(whole(x).sum(), {x})[0], 1e-5);
  CHECK_SUMS(second_derivative(std::cref(fast), x), second_derivative(std::cref(whole), x), 1e-5);

  const nn::Lambda parted = around(cube<own::ValueOnly>);
  const auto in_pieces = nn::compile(parted);
  CHECK_CLOSE(in_pieces(x.detach()), whole(x.detach()), 1e-6);
  CHECK(mentions(in_pieces.why_eager(), "cube"));
}

TEST_CASE("in a graph, a user's op gets its inputs as it would eagerly, and its latest attributes") {
  const Tensor weight = randn({4, 4, 3, 3});
  double factor = 1;
  const nn::Lambda model([&](const Tensor& x) {
    return apply(ScaledRows{factor}, {(x + conv2d(x, weight, {}, {.padding = 1})).contiguous()});
  });
  const auto fast = nn::compile(model);
  const NoGrad no_grad;
  for (const Index batch : {1, 16, 16}) {
    const Tensor x = randn({batch, 4, 6, 6});
    factor += 1;
    CHECK_SUMS(fast(x), (x + conv2d(x, weight, {}, {.padding = 1})) * factor, 1e-4);
  }
  CHECK(mentions(fast.graph(), "micro-batches"));
  CHECK(fast.graph_count() == 2);
}

TEST_CASE("a user's op on weights alone runs again only when they change") {
  const Tensor weight = full({20}, 2), x = ones({20});
  int calls = 0;
  const nn::Lambda model([&](const Tensor& v) { return v * apply(Counted{{}, &calls}, {weight}); });
  const auto fast = nn::compile(model);
  for (int call = 0; call < 3; ++call) CHECK_CLOSE(fast(x), full({20}, 8), 0);
  CHECK(calls == 1);
  weight.copy_(3);
  CHECK_CLOSE(fast(x), full({20}, 27), 0);
}

TEST_CASE("mistakes in a user's op are named") {
  const Tensor x = randn({3}).requires_grad_();
  CHECK_ERROR(cube<own::WithShape>(x).sum().backward(), "cube", "no gradient");
  CHECK_ERROR(cube<TooManyGradients>(x).sum().backward(), "cube", "2 gradients for 1");
  CHECK_ERROR(((x + cube<DoublesInPlace>(x)) * 3).sum().backward(), "cube", "in place");
  CHECK_ERROR(apply(MissingInput(), {x}), "input 1", "given 1");
  const nn::Lambda wrong([](const Tensor& v) { return relu(cube<WrongShape>(v)); });
  CHECK_ERROR(nn::compile(wrong)(x), "cube", "(3)", "infer", "(2, 3)");
  CHECK_ERROR(nn::compile(wrong)(x.detach()), "cube", "(3)", "infer", "(2, 3)");
  const nn::Lambda keeps([](const Tensor& v) { return apply(KeepsTensor{{}, v > 0}, {v}); });
  CHECK_ERROR(nn::compile(keeps)(x), "not among its inputs");
  const nn::Lambda computes([](const Tensor& v) { return cube<ComputesInInfer>(v + 1); });
  CHECK_ERROR(nn::compile(computes)(x), "outline", "infer");

  const Tensor changed = x * 1;
  const Tensor y = cube<own::GradientInOps>(changed);
  changed.detach().copy_(0);
  CHECK_ERROR(y.sum().backward(), "cube", "changed in place");
}
