// A compiled model against the same model run eagerly, on seeded random graphs and on each op of the table.
#include "op_table.hpp"
#include "outcomes.hpp"

namespace {

// Each part takes two earlier values of one shape, (N, channels, H, W), and gives another.
class RandomGraph : public nn::Layer {
 public:
  explicit RandomGraph(std::uint64_t seed) : dice_{{seed}}, channels(dice_.pick<Index>({2, 6, 16, 20})) {
    const RandomScope scope({seed});
    for (Index count = dice_.between(2, 14); count > 0; --count) {
      const Index last = std::ssize(parts_);
      const Index first = dice_.one_in(6) ? dice_.between(0, last) : last;
      const Index second = dice_.between(0, last);
      const bool is_shared = last > 0 && dice_.one_in(10);
      parts_.push_back({is_shared ? parts_[dice_.between(0, last - 1)].run : random_part(), first, second});
    }
    head_ = random_head();
    const NoGrad no_grad;
    for (const auto& [key, values] : named_tensors()) {
      // Some norms get a negative scale.
      if (values.dim() == 1) values.copy_(rand_like(values) + (key.ends_with("var") || !dice_.one_in(3) ? 0.5 : -0.5));
    }
    for (const Tensor& weight : parameters()) weight.requires_grad_(!dice_.one_in(8));
  }

  Tensor forward(const Tensor& x) const override {
    std::vector<Tensor> values{x};
    for (const Part& part : parts_) values.push_back(part.run(values[part.first], values[part.second]));
    return head_(values.back());
  }

 private:
  using Function = std::function<Tensor(const Tensor&, const Tensor&)>;
  struct Part {
    Function run;
    Index first, second;
  };

  template <class L>
  L& with(L layer) {
    return add(text("layer", children().size()), std::move(layer));
  }
  template <class L>
  Function of_layer(L layer) {
    return [&added = with(std::move(layer))](const Tensor& x, const Tensor&) { return added(x); };
  }
  nn::Conv2d convolution() {
    const auto kernel = dice_.pick<Index>({1, 3, 3, 5});
    const auto groups = dice_.pick<Index>({1, 1, 2, channels});
    return {channels, channels, kernel, {.padding = kernel / 2, .groups = groups, .bias = dice_.one_in(2)}};
  }
  Function norm() {
    return dice_.one_in(3) ? of_layer(nn::GroupNorm(2, channels))
                           : of_layer(nn::BatchNorm2d(channels, {.affine = !dice_.one_in(5)}));
  }
  std::function<Tensor(const Tensor&)> activation() {
    using Plain = Tensor (*)(const Tensor&);
    return dice_.pick<Plain>({relu, relu, silu, tarn::tanh, hardswish, [](const Tensor& x) { return x; }});
  }
  static Tensor resized(const Tensor& y, const Tensor& like) {
    return adaptive_avg_pool2d(y, {like.size(2), like.size(3)});
  }

  Function random_part() {
    using T = const Tensor&;
    const auto act = activation();
    switch (dice_.between(0, 20)) {
      case 0: return of_layer(convolution());
      case 1: return norm();
      case 2: return [act](T x, T) { return act(x); };
      case 3: return of_layer(nn::Sequential(convolution(), nn::BatchNorm2d(channels), nn::ReLU()));
      case 4:
        return [act, conv = of_layer(convolution()), bn = norm()](T x, T y) { return act(y + bn(conv(x, y), y)); };
      case 5:
        return [act, conv = of_layer(convolution()), bn = norm()](T x, T y) { return bn(act(conv(x, y)), y) + y; };
      case 6: return [act, bn = norm()](T x, T y) { return resized(max_pool2d(act(bn(x, y)), 2), x); };
      case 7: return [](T x, T y) { return x * sigmoid(1.5 * y) - tanh(x * x) / (2 + cos(y)); };
      case 8: return [](T x, T y) { return x * sigmoid(y.mean({2, 3}, true)) + 0.5 * y; };
      case 9: {
        const Tensor gain = parameter(text("gain", parts_.size()), randn({channels, 1, 1}));
        return [gain, conv = of_layer(convolution())](T x, T y) { return sin(conv(x, y) * exp(0.2 * gain) - gain); };
      }
      case 10: return dice_.one_in(2) ? of_layer(nn::Dropout(0.3)) : of_layer(nn::Dropout2d(0.3));
      case 11:
        return [&pool = with(nn::FractionalMaxPool2d(2, {.output_size = 3}))](T x, T) { return resized(pool(x), x); };
      case 12: return [](T x, T y) { return cat({x.slice(1, 1, x.size(1)), y.slice(1, 0, 1)}, 1); };
      case 13: return [](T x, T y) { return x.transpose(2, 3).reshape(x.shape()) + y.flatten(2).reshape(x.shape()); };
      case 14: return [](T x, T y) { return x - y.mean(0, true) + 0.1 * y.detach(); };
      case 15:
        return [conv = of_layer(convolution())](T x, T y) {
          Tensor sum = conv(x, y);
          sum += y;
          sum *= 0.5;
          return sum;
        };
      case 16:
        return [](T x, T) {
          // The slope parts equal neighbours, between which rounding would choose.
          const Tensor slope = 0.01 * arange(x.size(2) * x.size(3)).reshape({x.size(2), x.size(3)}).to(x.dtype());
          const auto [values, indices] = max_pool2d_with_indices(x + slope, 2);
          return max_unpool2d(values, indices, 2, {.output_size = x.shape()});
        };
      case 17:
        return [act, first = of_layer(convolution()), bn = norm(), second = of_layer(convolution())](T x, T y) {
          return act(second(act(bn(first(x, y), y)), y));
        };
      case 18:
        return [conv = of_layer(convolution())](T x, T y) { return resized(max_pool2d(relu(conv(x, y)), 2), x); };
      case 19:
        return [act, first = of_layer(convolution()), &point = with(nn::Conv2d(channels, channels, 1))](T x, T y) {
          const Tensor between = act(first(x, y));
          return point(point(act(point(between) + y)) + between);
        };
      default: return [](T x, T y) { return avg_pool2d(x, 3, {.stride = 1, .padding = 1}) + softmax(y, 1); };
    }
  }

  std::function<Tensor(const Tensor&)> random_head() {
    if (dice_.one_in(2)) return activation();
    return [&head = with(nn::Sequential(nn::AdaptiveMaxPool2d(2), nn::Flatten(), nn::Linear(4 * channels, 11),
                                        nn::GELU(), nn::Linear(11, 3)))](const Tensor& x) { return head(x); };
  }

  Dice dice_;
  std::vector<Part> parts_;
  std::function<Tensor(const Tensor&)> head_;

 public:
  const Index channels;
};

Tensor input_for(const RandomGraph& model, Dice& dice, DType dtype) {
  const RandomScope scope({dice.stream.next()});
  const Shape shape{dice.pick<Index>({1, 2, 6, 16, model.channels}), model.channels, dice.between(4, 9),
                    dice.between(4, 9)};
  return in_each_layout(randn(shape, dtype))[dice.between(0, 2)];
}

}  // namespace

TEST_CASE("compiled random graphs give what eager ones do") {
  const std::vector<std::string> levels = simd_levels();
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const Using kernels(seed % 4 == 0 ? levels[seed / 4 % levels.size()] : levels.back());
    RandomGraph eager(seed), twin(seed);
    for (RandomGraph* model : {&eager, &twin}) model->to(float64);
    const auto fast = nn::compile(twin);
    Dice dice{{seed + 1000}};
    const std::array inputs{input_for(eager, dice, float64), input_for(eager, dice, float64)};
    for (int call = 0; call < 8; ++call) {
      const bool trains = dice.one_in(2);
      const Order order = trains ? dice.pick({Order::first, Order::first, Order::second, Order::none})
                                 : dice.pick({Order::none, Order::none, Order::none, Order::first});
      const Tensor& x = inputs[dice.between(0, 1)];
      for (RandomGraph* model : {&eager, &twin}) model->train(trains);
      const NamedTensors got = outcome_of(fast, twin, x, order);
      INFO("seed " << seed << ", call " << call << ", input " << x.shape() << '\n' << fast.graph());
      check_same(got, outcome_of(eager, eager, x, order), 1e-9);
      const NoGrad no_grad;
      for (RandomGraph* model : {&eager, &twin}) {
        for (const Tensor& weight : model->parameters()) weight *= 0.95;
      }
    }
  }
}

TEST_CASE("compiled random graphs give the same bits on any thread count, and in the first call") {
  for (std::uint64_t seed = 200; seed < 240; ++seed) {
    for (const bool trains : {false, true}) {
      NamedTensors first;
      for (const int threads : {1, 2, 5}) {
        const Using pool(simd_level(), threads);
        RandomGraph model(seed);
        model.train(trains);
        Dice dice{{seed}};
        const Tensor x = input_for(model, dice, float32).repeat({1, 1, 3, 2});
        const auto fast = nn::compile(model);
        const NamedTensors got = outcome_of(fast, model, x, trains ? Order::first : Order::none);
        INFO("seed " << seed << ", " << threads << " threads\n" << fast.graph());
        if (first.empty()) first = got;
        if (!trains)
          check_same(got, outcome_of(model, model, x, Order::none), 1e-3);  // float32 has kernels of its own.
        check_same(got, first, 0);
        CHECK_CLOSE(outcome_of(fast, model, x, trains ? Order::first : Order::none)[0].second, first[0].second, 0);
      }
    }
  }
}

TEST_CASE("each op of the table follows its input when it is compiled") {
  const Fixture fixture("ops.safetensors");
  std::string eager_rows;
  for (const auto& row : op_table()) {
    const std::string& name = row.first;
    const auto description = fixture.metadata.find("medium/" + name);
    if (description == fixture.metadata.end()) continue;
    INFO(name);
    std::vector<Tensor> inputs = make_inputs(description->second, false);
    if (inputs.empty()) continue;
    Shape order;
    const nn::Lambda model([&](const Tensor& x) {
      std::vector<Tensor> all = inputs;
      all[0] = x.clone();  // So that the op is given a tensor whose values are not there yet.
      const Tensor y = row.second(all);
      order = y.outline().memory_order();
      return y * 1.5;
    });
    const auto fast = nn::compile(model);
    for (const bool records : {false, true}) {
      std::optional<NoGrad> no_grad;
      if (!records) no_grad.emplace();
      for (int call = 0; call < 2; ++call) {
        const Tensor x = make_inputs(description->second, call == 1)[0];
        const auto seeded = [&](const nn::Layer& network) {
          const RandomScope scope({.seed = 1});
          return network(x);
        };
        const Tensor got = seeded(fast);
        const Shape inferred = order;
        CHECK_SUMS(got, seeded(model), 1e-5);
        CHECK(inferred == order);
      }
    }
    if (!fast.why_eager().empty()) eager_rows += name + "; ";
  }
  // These look at values, to check them or to choose their work.
  CHECK(eager_rows == "binary_cross_entropy; cdist; cdist off centre; masked_select; one_hot; ");
}

TEST_CASE("the example models give what they give eagerly") {
  const std::map<std::string, Shape> shapes{{"lenet", {16, 1, 28, 28}}, {"poolnet", {3, 1, 28, 28}},
                                            {"vgg", {1, 1, 28, 28}},    {"resnet8", {4, 3, 32, 32}},
                                            {"signal1d", {2, 1, 8000}}, {"volume3d", {2, 1, 24, 24, 24}},
                                            {"dscnn", {2, 1, 49, 10}},  {"mobilenet", {4, 3, 64, 64}},
                                            {"mixer", {2, 3, 16, 16}},  {"mobilenetv2", {1, 3, 64, 64}}};
  for (const auto& [name, shape] : shapes) {
    const auto model = example_model(name);
    model->to(float64);
    model->eval();
    const auto fast = nn::compile(*model);
    const Tensor x = randn(shape, float64);
    INFO(name);
    check_same(outcome_of(fast, *model, x, Order::none), outcome_of(*model, *model, x, Order::none), 1e-10);
    CHECK(fast.why_eager().empty());
  }
}
