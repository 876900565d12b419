// Frozen, empty, 0-d, constant, infinite and very long inputs.
#include "support.hpp"

TEST_CASE("freezing and thawing loses no gradient") {
  const Tensor w = ones({1}).requires_grad_();
  const Tensor real = w * 2;
  w.requires_grad_(false);
  const Tensor fake = w * full({1}, 7).requires_grad_();
  w.requires_grad_(true);
  (real + fake).backward();
  CHECK(w.grad().item<float>() == 2);

  const Tensor again = w * 3;
  w.requires_grad_(false);
  again.backward();
  CHECK(w.grad().item<float>() == 2);
  w.zero_grad();
  CHECK(!w.requires_grad_().grad().defined());
}

TEST_CASE("a gradient can be set, and a hook can change it on its way") {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor given = tensor({10.0, 20.0});
  x.set_grad(given);
  const Tensor y = x * 3;
  const Tensor loss = (y + x).sum();
  {
    const HookHandle hook = y.register_hook([](const Tensor& grad) { return grad *= 2; });
    loss.backward({}, {.retain_graph = true});
  }
  CHECK_CLOSE(x.grad(), tensor({17, 27}), 0);
  loss.backward({}, {.retain_graph = true});
  CHECK_CLOSE(x.grad(), tensor({21, 31}), 0);
  CHECK_CLOSE(given, tensor({10, 20}), 0);
  CHECK_ERROR(x.set_grad(ones({3})), "set_grad", "(3)", "(2)");
  const HookHandle wrong = x.register_hook([](const Tensor&) { return ones({3}); });
  CHECK_ERROR(loss.backward(), "register_hook", "(3)", "(2)");
  CHECK_ERROR(given.register_hook([](const Tensor& grad) { return grad; }), "register_hook", "does not require");
}

TEST_CASE("NoGrad is not advised where it would drop a part of the gradient") {
  const Tensor x = ones({1}).requires_grad_();
  CHECK(wrong_error([&] { (x * 2).copy_(x); }, {"NoGrad"}) != fine);
}

TEST_CASE("gradcheck finds a loop that ignores strides") {
  const auto doubled = [](const Tensor& x) {
    Tensor y = zeros(x.shape(), float64);
    for (Index i = 0; i < x.numel(); ++i) y.array().mutable_data<double>()[i] = 2 * x.array().data<double>()[i];
    return y;
  };
  const auto report = [&](bool careful_forward, bool careful_backward) {
    const auto op = [&](const Tensor& x) {
      return record("twice", {x}, doubled(careful_forward ? x.contiguous() : x), [&](const Tensor& grad) {
        return std::vector{doubled(careful_backward ? grad.contiguous() : grad)};
      });
    };
    return gradcheck(op, rand({2, 3, 2, 2}));
  };
  CHECK(report(true, true).ok);
  CHECK(!report(false, true).ok);
  CHECK(text(report(false, true)).find("the value changes when input 0 is channels-last") != std::string::npos);
  CHECK(report(true, false).cause.starts_with("the gradient changes when the incoming one is channels-last"));
}

TEST_CASE("an empty batch gives gradients of zero") {
  const nn::Sequential model(nn::Conv1d(2, 4, 1), nn::BatchNorm1d(4), nn::ReLU(), nn::GroupNorm(2, 4),
                             nn::LPPool1d(2, 2), nn::Softmax(1), nn::Flatten(), nn::Linear(4, 3), nn::ReLU(),
                             nn::LogSoftmax(1));
  model(ones({0, 2, 2}).requires_grad_()).sum().backward();
  for (const Tensor& parameter : model.parameters()) CHECK_CLOSE(parameter.grad(), zeros(parameter.shape()), 0);
}

TEST_CASE("a single number has axis 0, as in PyTorch") {
  const Tensor x = tensor(2.0).requires_grad_();
  for (const Tensor& y : {x.sum(0), x.mean(-1, true), x.amax(0), x.max(0).values, x.squeeze(0), x.transpose(0, -1),
                          flip(x, 0), topk(x, 1).values, gather(x, 0, tensor(0)), index_select(x, 0, tensor({0}))}) {
    CHECK_CLOSE(y, tensor(2), 0);
    x.zero_grad();
    y.backward();
    CHECK_CLOSE(x.grad(), tensor(1), 0);
  }
  CHECK_CLOSE(softmax(x, 0), tensor(1), 0);
  CHECK_CLOSE(log_softmax(x, -1), tensor(0), 0);
  CHECK_CLOSE(x.argmax(0), tensor(0), 0);
  CHECK_ERROR(x.sum(1), "sum", "axis 1");
}

TEST_CASE("unpooling in 1d takes its size without braces") {
  CHECK_CLOSE(max_unpool1d(tensor({{7.0, 8.0}}), tensor({{1, 2}}), 2, {.output_size = 5}), tensor({{0, 7, 8, 0, 0}}),
              0);
}

TEST_CASE("backward through each row takes one whole gradient, not one for each") {
  const Tensor x = ones({500, 4}).requires_grad_();
  Tensor total = zeros({4});
  for (Index i = 0; i < 500; ++i) total = total + x[i] * i + index_select(x, 0, tensor({i}))[0];
  // Each part that is added in place raises the version of the one gradient.
  total.sum().backward();
  CHECK(x.grad().array().storage()->version >= 1000);
  CHECK_CLOSE(x.grad(), (arange(500) + 1).unsqueeze(1).expand({500, 4}), 0);
}

TEST_CASE("a constant normalises to zero") {
  on_each_level([] {
    for (const double value : {100.1, -7e9, 3e38}) {
      for (const Tensor& x : in_each_layout(full({4, 2, 10, 10}, value))) {
        CHECK_CLOSE(nn::BatchNorm2d(2)(x), zeros(x.shape()), 0);
        CHECK_CLOSE(group_norm(x, 1), zeros(x.shape()), 0);
        CHECK_CLOSE(x.var(), tensor(0), 0);
      }
    }
  });
}

TEST_CASE("a term with weight 0 adds nothing") {
  const Tensor logits = tensor({-inf, inf}).requires_grad_();
  const Tensor loss = binary_cross_entropy_with_logits(logits, tensor({0, 1}));
  loss.backward();
  CHECK_CLOSE(loss, tensor(0), 0);
  CHECK_CLOSE(logits.grad(), zeros({2}), 0);
  CHECK_CLOSE(binary_cross_entropy_with_logits(logits, tensor({1, 1}), {.weight = tensor({0.0, 1.0})}), tensor(0), 0);
  CHECK_CLOSE(cross_entropy(tensor({{0.0, -inf}}), tensor({0}), {.weight = tensor({1.0, 0.0}), .label_smoothing = 0.5}),
              tensor(0), 0);
  CHECK_CLOSE(interpolate(tensor({{{1.0, inf}}}), {.size = 3, .mode = Interpolation::bilinear, .align_corners = true}),
              tensor({{{1.0, inf, inf}}}), 0);
}

TEST_CASE("a scale factor is ignored where PyTorch ignores it") {
  const Tensor image = arange(9, float32).reshape({1, 1, 3, 3});
  CHECK_CLOSE(interpolate(image, {.scale_factor = 1.25}), image, 0);
  CHECK_CLOSE(interpolate(image, {.scale_factor = 1.25, .mode = Interpolation::bilinear}), image, 0);
  CHECK_CLOSE(interpolate(tensor({{{{0, 1}}}}), {.scale_factor = {1, 2.25}}), tensor({{{{0, 0, 1, 1}}}}), 0);
  CHECK_CLOSE(interpolate(tensor({{{0, 1}}}), {.scale_factor = 2.25}), tensor({{{0, 0, 0, 1}}}), 0);
}

TEST_CASE("long sums keep their small terms") {
  constexpr Index n = 1 << 22;
  const Tensor x = full({n}, 0.1);
  const Tensor expected = tensor(double{0.1F} * 0.1F * n);
  on_each_level([&] {
    CHECK_CLOSE(matmul(x, x), expected, 3e-4);
    CHECK_CLOSE(linear(x.expand({3, n}), x.unsqueeze(0), ones({1})), (expected + 1).expand({3, 1}), 3e-4);
  });
}

TEST_CASE("numbers give the dtype that they do in PyTorch, or one that holds them") {
  CHECK(arange(4).dtype() == int64);
  CHECK(full({2}, 7).dtype() == float32);
  CHECK(full_like(arange(1), (Index{1} << 53) + 1).item<Index>() == (Index{1} << 53) + 1);
  CHECK_ERROR(full({1}, 16777217), "full", "16777217", "int64");
  CHECK(full({1}, (Index{1} << 60) + 1, int64).item<Index>() == (Index{1} << 60) + 1);
}

TEST_CASE("clamp has PyTorch's gradient at its bounds") {
  const auto slopes = [](const std::function<Tensor(const Tensor&)>& f) {
    const Tensor x = tensor({-1.0, 0.0, 0.5, 1.0, 2.0}).requires_grad_();
    return grad(f(x).sum(), {x})[0].to_vector<double>();
  };
  using V = std::vector<double>;
  CHECK(slopes([](const Tensor& x) { return clamp(x, 0, 1); }) == V{0, 0, 1, 0, 0});
  CHECK(slopes([](const Tensor& x) { return clamp_min(x, 0); }) == V{0, 0, 1, 1, 1});
  CHECK(slopes([](const Tensor& x) { return clamp_max(x, 1); }) == V{1, 1, 1, 0, 0});
  CHECK(slopes([](const Tensor& x) { return clamp(x, zeros_like(x), ones_like(x)); }) == V{0, 0.5, 1, 0.5, 0});
}

TEST_CASE("a shape has no entries beyond its axes") {
  CHECK(ones({2, 3}).shape()[-2] == 2);
  CHECK_ERROR(ones({2, 3}).shape()[2], "no entry 2", "(2, 3)");
  CHECK_ERROR(ones({2, 3}).strides()[-3], "no entry -3");
}

TEST_CASE("allclose broadcasts") {
  CHECK(allclose(ones({2, 3}), ones({3})));
  CHECK(!allclose(eye(3), ones({3})));
  CHECK(!allclose(ones({2, 3}), ones({2})));
}

TEST_CASE("exp and std reach the ends of float32's range") {
  on_each_level([] {
    CHECK_CLOSE(log(softmax(tensor({0.0F, 95.0F}), 0)), tensor({-95.0F, 0.0F}), 1e-5, 1);
    const Tensor x = linspace(-110, -80, 301);
    CHECK_CLOSE(exp(x).to(float64), exp(x.to(float64)), 1e-6, 2e-39);
    for (const double scale : {1e20, 1e-25}) {
      const Tensor values = (tensor({1.0F, 3.0F, -1.0F}) * scale).requires_grad_();
      CHECK_CLOSE(values.std().to(float64), tensor(2 * scale), 1e-6);
      CHECK_CLOSE(grad(values.std(), {values})[0], tensor({0.0F, 0.5F, -0.5F}), 1e-6, 1);
    }
    CHECK_CLOSE(tensor({1.5e19F, -1.5e19F, 1.5e19F, -1.5e19F}).var(), tensor(3e38F), 1e-6);
  });
}

TEST_CASE("an infinity or a NaN reaches only the outputs of a convolution whose windows hold it") {
  Dice dice{{3}};
  for (int round = 0; round < 40; ++round) {
    const RandomScope scope({dice.stream.next()});
    const auto side = dice.pick<Index>({6, 13, 16});
    const bool is_volume = dice.one_in(4);
    const Tensor x = randn(is_volume ? Shape{1, 32, 4, side, side} : Shape{2, 32, side, side}).requires_grad_();
    const Tensor weight = randn(is_volume ? Shape{32, 32, 3, 3, 3} : Shape{32, 32, 3, 3});
    const Tensor bias = randn({32});
    const ConvOptions options{.padding = dice.between(0, 1)};
    const auto convolved = [&] { return (is_volume ? conv3d : conv2d)(x, weight, bias, options); };
    const Tensor seed = randn(convolved().shape());
    for (const Tensor& spoilt : {x.detach(), seed})
      spoilt.flatten()[dice.between(0, spoilt.numel() - 1)].copy_(dice.pick({inf, -inf, not_a_number}));
    const Tensor y = convolved();
    const Tensor slopes = grad(y, {x}, {.grad_outputs = {seed}})[0];
    const Using plain_loops("scalar");
    CHECK_CLOSE(y, convolved(), 1e-4, 20);
    CHECK_CLOSE(slopes, grad(convolved(), {x}, {.grad_outputs = {seed}})[0], 1e-4, 20);
  }
}

TEST_CASE("a profile has rows for random draws and changes in place") {
  const Profile profile;
  const Tensor drawn = multinomial(ones({4, 3}), 2);
  drawn += randint(0, 3, {4, 2});
  one_hot(randperm(3)).copy_(0);
  for (const char* name : {"multinomial", "randint", "randperm", "one_hot", "copy_", "update in place"})
    CHECK(profile.rows().at(name).forward.calls == 1);
  CHECK(text(profile).find("(outside any op)") != std::string::npos);
}
