#include "support.hpp"

namespace {

using Parameters = const std::vector<Tensor>&;
using Made = std::unique_ptr<optim::Optimizer>;

struct Recipe {
  Made (*optimizer)(Parameters);
  optim::Schedule (*schedule)(optim::Optimizer&) = nullptr;
};

template <class Method>
Made with_defaults(Parameters p) {
  return std::make_unique<Method>(p);
}

Made sgd(Parameters p, const optim::SGDOptions& options) { return std::make_unique<optim::SGD>(p, options); }

// The twin of the table in reference/op_cases.py.
const std::map<std::string, Recipe> table{
    {"sgd", {[](Parameters p) { return sgd(p, {0.1}); }}},
    {"sgd momentum", {[](Parameters p) {
       return sgd(p, {0.1, 0.9, 0.3, 0.01});
     }}},
    {"sgd nesterov", {[](Parameters p) { return sgd(p, {.lr = 0.05, .momentum = 0.8, .nesterov = true}); }}},
    {"adam", {[](Parameters p) -> Made {
       return std::make_unique<optim::Adam>(p, optim::AdamOptions{0.1, {0.8, 0.9}, 1e-3, 0.1});
     }}},
    {"rmsprop", {with_defaults<optim::RMSprop>}},
    {"rmsprop options", {[](Parameters p) -> Made {
       return std::make_unique<optim::RMSprop>(p, optim::RMSpropOptions{0.01, 0.9, 1e-3, 0.1, 0.5, true});
     }}},
    {"adadelta steps",
     {[](Parameters p) -> Made {
        return std::make_unique<optim::Adadelta>(p, optim::AdadeltaOptions{.weight_decay = 0.1});
      },
      [](auto& o) -> optim::Schedule { return optim::StepLR(o, 5, 0.7); }}},
    {"cosine",
     {[](Parameters p) { return sgd(p, {0.1}); },
      [](auto& o) -> optim::Schedule { return optim::CosineAnnealingLR(o, 10, 0.01); }}},
    {"lambda",
     {[](Parameters p) { return sgd(p, {0.1}); },
      [](auto& o) -> optim::Schedule {
        return optim::LambdaLR(o, [](Index step) { return 1 / (1 + static_cast<double>(step)); });
      }}},
    {"adamw", {with_defaults<optim::AdamW>}},
    {"one cycle adamw",
     {with_defaults<optim::AdamW>,
      [](auto& o) -> optim::Schedule { return optim::OneCycleLR(o, 0.1, 12, {.pct_start = 0.2}); }}},
    {"one cycle sgd",
     {with_defaults<optim::SGD>, [](auto& o) -> optim::Schedule { return optim::OneCycleLR(o, 0.1, 12); }}},
};

// Halfway, the optimiser and the schedule are replaced by new ones that resume.
Tensor descend(const Recipe& recipe, const Tensor& w) {
  std::vector<Tensor> path;
  TensorMap state;
  for (const Index first : {0, 6}) {
    const Made optimizer = recipe.optimizer({w});
    std::optional<optim::Schedule> schedule;
    if (recipe.schedule != nullptr) schedule.emplace(recipe.schedule(*optimizer)).seek(first);
    if (first > 0) optimizer->load_state_dict(state);
    for (int step = 0; step < 6; ++step) {
      optimizer->zero_grad();
      (w * w * w * w / 4).sum().backward();
      optimizer->step();
      if (schedule) schedule->step();
      path.push_back(w.detach().clone());
    }
    state = optimizer->state_dict();
  }
  return stack(path);
}

}  // namespace

TEST_CASE("optimisers and schedules match PyTorch, and resume") {
  const Fixture fixture("optimizers.safetensors");
  CHECK(fixture.tensors.size() == table.size() + 1);
  on_each_level([&] {
    for (const auto& [name, recipe] : table) {
      for (const DType dtype : {float32, float64}) {
        for (const Tensor& w : in_each_layout(fixture["start"].to(dtype))) {
          CAPTURE(name, dtype);
          CHECK_SUMS(descend(recipe, w.requires_grad_()), fixture[name], dtype == float32 ? 1e-5 : 1e-12);
        }
      }
    }
  });
}

TEST_CASE("groups have their own options, and frozen parameters stay") {
  const std::vector<Tensor> w{ones({1}).requires_grad_(), ones({1}).requires_grad_(), ones({1})};
  optim::SGD optimizer({w[0], w[2]}, {.lr = 0.5, .weight_decay = 1});
  optimizer.add_group({w[1]}, {.lr = 0.25, .weight_decay = 0});
  (w[0] + w[1] + w[2]).backward();
  optimizer.step();
  CHECK(cat(w).to_vector<float>() == std::vector{0.0F, 0.75F, 1.0F});
  CHECK_ERROR(optimizer.add_group({w[1]}, {}), "SGD", "twice");
}

TEST_CASE("a group takes the options that it does not name from the constructor") {
  const auto fresh = [] { return std::vector{ones({1}).requires_grad_()}; };
  optim::SGD sgd(fresh(), {.lr = 0.1, .momentum = 0.9, .nesterov = true});
  const optim::SGDOptions& slower = sgd.add_group(fresh(), {.lr = 0.01});
  optim::SGDOptions whole = sgd.defaults();
  whole.weight_decay = 0.5;
  CHECK(sgd.add_group(fresh(), whole).weight_decay == 0.5);
  CHECK(sgd.add_group(fresh(), {.momentum = 0, .nesterov = false}).lr == 0.1);
  CHECK((slower.lr == 0.01 && slower.momentum == 0.9 && slower.nesterov));

  optim::AdamW adam(fresh(), {.lr = 0.1, .betas = {0.5, 0.6}, .eps = 0.2, .weight_decay = 0.3});
  const auto values = [](const optim::AdamWOptions& o) {
    return std::vector{o.lr, o.betas.first, o.betas.second, o.eps, o.weight_decay};
  };
  CHECK(values(adam.add_group(fresh(), {.weight_decay = 0})) == std::vector{0.1, 0.5, 0.6, 0.2, 0.0});
  CHECK(values(adam.add_group(fresh(), {.lr = 1, .betas = {0.7, 0.8}})) == std::vector{1.0, 0.7, 0.8, 0.2, 0.3});

  optim::RMSprop rmsprop(fresh(), {0.1, 0.2, 0.3, 0.4, 0.5, true});
  const optim::RMSpropOptions r = rmsprop.add_group(fresh(), {.eps = 1});
  CHECK(std::tuple(r.lr, r.alpha, r.eps, r.weight_decay, r.momentum, r.centered) ==
        std::tuple(0.1, 0.2, 1.0, 0.4, 0.5, true));
  optim::Adadelta adadelta(fresh(), {0.1, 0.2, 0.3, 0.4});
  const optim::AdadeltaOptions a = adadelta.add_group(fresh(), {.rho = 0.5});
  CHECK(std::vector{a.lr, a.rho, a.eps, a.weight_decay} == std::vector{0.1, 0.5, 0.3, 0.4});
}

TEST_CASE("optimisers refuse bad arguments") {
  const Tensor w = ones({2}).requires_grad_();
  CHECK_ERROR(optim::SGD({w}, {.lr = -1}), "SGD", "lr", "-1");
  CHECK_ERROR(optim::SGD({w}, {.nesterov = true}), "SGD", "nesterov");
  CHECK_ERROR(optim::AdamW({w}, {.betas = {0.9, 1}}), "AdamW", "betas");
  CHECK_ERROR(optim::Adam({w * 2}), "Adam", "result of an op");
  CHECK_ERROR(optim::Adam(std::vector<Tensor>()), "Adam", "empty");
  optim::Adam optimizer({w});
  CHECK_ERROR(optim::OneCycleLR(optimizer, 0.1, 0), "OneCycleLR", "total_steps");
  CHECK_ERROR(optimizer.load_state_dict({{"0.step", tensor(1)}, {"0.exp_avg", ones({3})}}), "0.exp_avg", "(3)", "(2)");
}

TEST_CASE("gradients are clipped by their joint norm, or by value") {
  const std::vector<Tensor> w{ones({1}).requires_grad_(), ones({1}).requires_grad_(), ones({1})};
  (3 * w[0] - 4 * w[1]).backward();
  const auto grads = [&] { return cat({w[0].grad(), w[1].grad()}); };
  CHECK(optim::clip_grad_norm_(w, 10) == 5);
  CHECK(optim::clip_grad_norm_(w, 1) == 5);
  CHECK_CLOSE(grads(), tensor({0.6, -0.8}), 1e-6);
  optim::clip_grad_value_(w, 0.7);
  CHECK_CLOSE(grads(), tensor({0.6, -0.7}), 1e-6);
}

TEST_CASE("an optimiser refuses another method's state, and a schedule a momentum of 1") {
  const Tensor w = ones({2}).requires_grad_();
  w.sum().backward();
  optim::SGD plain({w});
  optim::SGD heavy({w}, {.momentum = 0.9});
  plain.step();
  heavy.step();
  optim::Adam adam({w});
  CHECK_ERROR(adam.load_state_dict(plain.state_dict()), "'0.exp_avg' is missing");
  CHECK_ERROR(adam.load_state_dict(heavy.state_dict()), "'0.momentum_buffer'", "another method");
  CHECK_ERROR(optim::OneCycleLR(adam, 0.01, 100, {.max_momentum = 1}), "momentum", "[0, 1)");
}

TEST_CASE("centred RMSprop stays finite under a steady gradient") {
  const Tensor w = zeros({1}).requires_grad_();
  optim::RMSprop optimizer({w}, {.alpha = 0.9, .centered = true});
  w.set_grad(full({1}, 5.3, float32));
  for (int step = 0; step < 400; ++step) optimizer.step();
  CHECK(std::isfinite(w.item<double>()));
}

TEST_CASE("clipping by a norm that is NaN spoils every gradient, as in PyTorch") {
  const Tensor w = zeros({2}).requires_grad_();
  w.set_grad(tensor({1.0, not_a_number}));
  CHECK(std::isnan(optim::clip_grad_norm_({w}, 1)));
  CHECK(std::isnan(w.grad().at<double>({0})));
}

TEST_CASE("a moving average follows its formula, and is swapped in and out") {
  nn::BatchNorm1d model(1);
  nn::MovingAverage average(model, {.decay = 0.75});
  for (const int value : {8, 4, 3}) {
    nn::init::constant_(model.weight, value);
    model.running_mean.copy_(value);
    average.update();
  }
  {
    const auto averaged = average.swapped_in();
    CHECK(model.weight.item<float>() == 6);  // 8, 7, 6.
    CHECK(model.running_mean.item<float>() == 3);
    CHECK_ERROR(average.update(), "MovingAverage", "swap");
  }
  CHECK(model.weight.item<float>() == 3);
  nn::MovingAverage resumed(model, {.decay = 0.5});
  resumed.load_state_dict(average.state_dict());
  resumed.update();
  CHECK(resumed.state_dict().at("weight").item<float>() == 4.5);
  CHECK_ERROR(resumed.load_state_dict({}), "MovingAverage", "'bias' is missing");
}

TEST_CASE("a moving average may end before its swap does, and throws if its model has") {
  std::optional<nn::Linear> model(std::in_place, 1, 1);
  std::optional<nn::MovingAverage> average(std::in_place, *model);
  nn::MovingAverage other(*model);
  nn::init::constant_(model->weight, 2);
  average->update();
  nn::init::constant_(model->weight, 3);
  {
    const auto averaged = average->swapped_in();
    CHECK_ERROR(average->swapped_in(), "MovingAverage::swapped_in", "swap them back");
    average.reset();
    CHECK(model->weight.item<float>() == 2);
  }
  CHECK(model->weight.item<float>() == 3);
  model.reset();
  CHECK_ERROR(other.update(), "MovingAverage", "has ended");
  CHECK_ERROR(other.swap(), "has ended");
  CHECK_ERROR(other.state_dict(), "has ended");
}
