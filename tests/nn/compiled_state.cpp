// A compiled model against an eager twin, on seeded random models whose C++ state, hooks and layers change.
#include <random>

#include "support.hpp"

namespace {

constexpr Index width = 6;

// It keeps the shape of its input, and has state of each kind that a forward can have.
struct Moody : nn::Layer {
  explicit Moody(Index habit) : kind(habit) {}

  Tensor forward(const Tensor& x) const override {
    ++calls;
    switch (kind) {
      case 0: return x * sigmoid(x / temperature);
      case 1: return calls > 3 ? tanh(x) * gain : x + gain;
      case 2: return generator() % 3 == 0 ? flip(x, 2) : x * static_cast<double>(generator() % 4);
      case 3:
        return x.mean().item<double>() > 0 ? pow(abs(x) + 1, temperature / 2) : clamp(x, -temperature, temperature);
      case 4: {
        Tensor y = tanh(x - centre) * gain;
        centre.copy_(0.9 * centre + 0.1 * x.detach().mean({0, 2, 3}).reshape({width, 1, 1}));
        return y;
      }
      case 5: {
        Tensor y = last.defined() && last.shape() == x.shape() ? x + last : x;
        last = sin(x.detach());
        return y;
      }
      case 6: return record("halve", {x}, x.detach() / 2, [](const Tensor& grad) { return std::vector{grad / 2}; });
      case 7: return roll(x, calls % 3, 3) + leaky_relu(x, temperature);
      default: {
        Tensor sum = x * gain;
        for (Index i = 0; i < calls % 3; ++i) sum += cos(x + i);
        return sum;
      }
    }
  }

  Index kind;
  double temperature = 1;
  Tensor gain = parameter("gain", nn::init::normal_(zeros({width, 1, 1})));
  Tensor centre = buffer("centre", zeros({width, 1, 1}));
  mutable Tensor last;
  mutable Index calls = 0;
  mutable std::mt19937 generator{7};
};

// A model and all that is done to it follow from the seed, so two with one seed stay twins.
class ChangingModel {
 public:
  explicit ChangingModel(std::uint64_t seed) : dice_{{seed}} {
    const RandomScope scope({seed});
    for (Index count = dice_.between(3, 8); count > 0; --count) model.push_back(random_layer());
  }

  // Changes something, makes a call and perhaps a step, and gives all that can be seen.
  NamedTensors go_on(const nn::Layer& network) {
    const RandomScope scope({dice_.stream.next()});
    change();
    seen_.clear();
    const bool records = !dice_.one_in(3);
    std::optional<NoGrad> no_grad;
    if (!records) no_grad.emplace();
    const Tensor x = randn({dice_.pick<Index>({2, 2, 16}), width, 5, 5}, float64).requires_grad_();
    const Tensor y = network(x);
    if (records) {
      model.zero_grad();
      tanh(y).mean().backward();
      seen_.emplace_back("gradient of x", x.grad());
      if (!model.parameters().empty()) optim::SGD(model.parameters(), {.lr = 0.1}).step();
    }
    seen_.emplace_back("output", y);
    seen_.emplace_back("next random number", rand({1}));
    for (const auto& entry : model.named_tensors()) seen_.push_back(entry);
    return seen_;
  }

  nn::Sequential model;

 private:
  std::shared_ptr<nn::Layer> random_layer() {
    std::shared_ptr<nn::Layer> layer = [&]() -> std::shared_ptr<nn::Layer> {
      switch (dice_.between(0, 9)) {
        case 0:
        case 1: return std::make_shared<nn::Conv2d>(width, width, 3, nn::ConvOptions{.padding = 1});
        case 2: return std::make_shared<nn::BatchNorm2d>(width);
        case 3: return std::make_shared<nn::LeakyReLU>();
        case 4: return std::make_shared<nn::Dropout>(0.2);
        case 5: return std::make_shared<nn::Residual>(nn::Sequential{random_layer(), nn::BatchNorm2d(width)});
        default: return std::make_shared<Moody>(dice_.between(0, 8));
      }
    }();
    layer->to(float64);
    return layer;
  }

  HookHandle random_hook(const nn::Layer& layer) {
    const Index kind = dice_.between(0, 3);
    return layer.register_forward_hook([this, kind](const Tensor&, const Tensor& y) {
      if (kind == 0) seen_.emplace_back("kept by a hook", y);
      if (kind == 1) seen_.emplace_back("read by a hook", tensor(y.sum().item<double>()));
      if (kind == 2 && y.requires_grad()) gradient_hook_ = y.register_hook([](const Tensor& grad) { return grad * 2; });
      return kind == 3 ? y * 0.5 : Tensor();
    });
  }

  void change() {
    const Index place = dice_.between(0, model.size() - 1);
    nn::Layer& layer = model[place];
    for (const auto& [key, module] : model.named_modules()) {
      if (auto* moody = dynamic_cast<Moody*>(module)) moody->temperature *= 1.1;
      if (auto* leaky = dynamic_cast<nn::LeakyReLU*>(module)) leaky->negative_slope += 0.05;
    }
    switch (dice_.between(0, 9)) {
      case 0: return model.replace(place, random_layer());
      case 1: return model.push_back(random_layer());
      case 2: return hooks_.push_back(random_hook(layer));
      case 3: return hooks_.clear();
      case 4: return model.train(!model.is_training());
      case 5: return layer.train(!layer.is_training());
      case 6: return layer.requires_grad_(dice_.one_in(2));
      case 7:
        if (auto* conv = dynamic_cast<nn::Conv2d*>(&layer)) conv->weight = randn_like(conv->weight) / 8;
        return;
      default: return;
    }
  }

  Dice dice_;
  std::vector<HookHandle> hooks_;
  HookHandle gradient_hook_;
  NamedTensors seen_;
};

}  // namespace

TEST_CASE("a compiled model with changing state, hooks and surgery does what its eager twin does") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    ChangingModel eager(seed), twin(seed);
    const auto fast = nn::compile(twin.model);
    for (int call = 0; call < 14; ++call) {
      const NamedTensors got = twin.go_on(fast);
      const NamedTensors expected = eager.go_on(eager.model);
      INFO("seed " << seed << ", call " << call << '\n' << fast.graph());
      REQUIRE(got.size() == expected.size());
      for (std::size_t i = 0; i < got.size(); ++i) {
        INFO(got[i].first);
        CHECK_CLOSE(got[i].second, expected[i].second, 1e-8, 1);
      }
    }
  }
}
