#include "support.hpp"

namespace {

struct Descent : optim::SGD {
  explicit Descent(double rate) : optim::SGD({ones({1}).requires_grad_()}, {.lr = rate}) {}
};

// The twin of reference/schedule_cases.py.
std::vector<double> rates_after(const std::string& script) {
  Descent optimizer(1);
  std::vector<optim::Schedule> made;
  std::optional<optim::ReduceLROnPlateau> plateau;
  std::vector<double> rates;
  std::istringstream lines(script);
  std::string kind;
  Index n = 0;
  for (double x = 0; lines >> kind >> n >> x; rates.push_back(optimizer.lr())) {
    if (kind == "step") made.push_back(optim::StepLR(optimizer, n, x));
    if (kind == "multi") made.push_back(optim::MultiStepLR(optimizer, {n + 2, n - 1, n + 2}, x));
    if (kind == "linear") made.push_back(optim::LinearLR(optimizer, {x, 0.9, n}));
    if (kind == "cosine") made.push_back(optim::CosineAnnealingLR(optimizer, n + 1));
    if (kind == "lambda")
      made.push_back(optim::LambdaLR(optimizer, [=](Index step) { return (double(step) + x) / double(n); }));
    if (kind == "sequential")
      made = {optim::SequentialLR(optimizer, made, made.size() == 2 ? std::vector{n} : std::vector{n, 2 * n})};
    if (kind == "set") optimizer.lr() = x;
    if (kind == "move") made.at(n).step();
    if (kind == "plateau") {
      plateau.emplace(optimizer, optim::PlateauOptions{optim::PlateauMode(n & 1), 0.5, n >> 3, 0.1,
                                                       optim::ThresholdMode(n >> 1 & 1), n >> 1 & 2, 0.02});
    }
    if (kind == "metric") {
      plateau->step(x);
      plateau->load_state_dict(plateau->state_dict());
    }
  }
  return rates;
}

}  // namespace

TEST_CASE("schedules combine as PyTorch's do") {
  const Fixture fixture("schedules.safetensors");
  for (const auto& [number, script] : fixture.metadata) {
    INFO(script);
    const std::vector<double> rates = rates_after(script);
    CHECK(allclose(from_vector(rates, {std::ssize(rates)}), fixture[number], 1e-10, 1e-15));
  }
}

TEST_CASE("a warm-up leads into a cosine, by step or by seek") {
  for (const bool seeks : {false, true}) {
    Descent optimizer(1);
    optim::LambdaLR warm_up(optimizer, [](Index step) { return static_cast<double>(step) / 2; });
    optim::CosineAnnealingLR cosine(optimizer, 4);
    std::vector<double> rates{optimizer.lr()};
    for (int i = 0; i < 5; ++i) {
      optim::Schedule& next = i < 2 ? static_cast<optim::Schedule&>(warm_up) : cosine;
      seeks ? next.seek(next.position() + 1) : next.step();
      rates.push_back(optimizer.lr());
    }
    CHECK_CLOSE(from_vector(rates, {6}), tensor({0.0, 0.5, 1.0, 0.5 + std::sqrt(0.125), 0.5, 0.5 - std::sqrt(0.125)}),
                1e-14);
  }
}

TEST_CASE("schedules resume whether they are made before or after the state is loaded") {
  Descent first(1);
  optim::StepLR halving(first, 1, 0.5);
  optim::LinearLR ramp(first, {.start_factor = 0.25, .total_iters = 3});
  for (int i = 0; i < 2; ++i) halving.step(), ramp.step();
  for (const bool load_first : {false, true}) {
    Descent second(1);
    if (load_first) second.load_state_dict(first.state_dict());
    optim::StepLR again(second, 1, 0.5);
    optim::LinearLR ramp_again(second, {.start_factor = 0.25, .total_iters = 3});
    if (!load_first) second.load_state_dict(first.state_dict());
    again.seek(2);
    ramp_again.seek(2);
    CHECK(second.lr() == 0.25 * 0.75);
  }
}

TEST_CASE("a rate set by hand holds, and starts the next schedule") {
  Descent optimizer(0.1);
  optim::StepLR stairs(optimizer, 10);
  optimizer.lr() = 0.01;
  stairs.step();
  CHECK(optimizer.lr() == 0.01);
  optimizer.lr() = 4;
  optim::CosineAnnealingLR(optimizer, 2).seek(1);
  CHECK_CLOSE(tensor(optimizer.lr()), tensor(2), 1e-15);
}

TEST_CASE("an optimiser's state has its options") {
  Descent lowered(0.1), fresh(0.1), other(0.5);
  lowered.lr() = 0.001;
  lowered.options().weight_decay = 0.25;
  lowered.options().momentum = 0.5;
  lowered.options().nesterov = true;
  TensorMap state = lowered.state_dict();
  fresh.load_state_dict(state);
  CHECK(fresh.lr() == 0.001);
  CHECK(fresh.options().weight_decay == 0.25);
  CHECK(fresh.options().nesterov);
  state["group.0.momentum"] = tensor(-1.0);
  CHECK_ERROR(other.load_state_dict(state), "SGD", "momentum", "-1");
  other.load_state_dict({{"0.step", tensor(3)}});
  CHECK(other.lr() == 0.5);
}

TEST_CASE("each group can have its own peak, and start from the constructor's options") {
  optim::SGD optimizer({ones({1}).requires_grad_()}, {.lr = 0.5, .weight_decay = 0.125});
  optimizer.add_group({ones({1}).requires_grad_()}).lr = 2;
  CHECK(optimizer.options(1).weight_decay == 0.125);
  CHECK_ERROR(optim::OneCycleLR(optimizer, {0.1, 0.2, 0.3}, 10), "OneCycleLR", "2 groups", "3");
  optim::OneCycleLR(optimizer, {0.1, 0.01}, 10).seek(2);
  CHECK_CLOSE(tensor({optimizer.lr(0), optimizer.lr(1)}), tensor({0.1, 0.01}), 1e-15);
}

TEST_CASE("schedules refuse bad arguments") {
  Descent optimizer(1), other(1);
  CHECK_ERROR(optim::LinearLR(optimizer, {.start_factor = 0}), "LinearLR", "start_factor");
  CHECK_ERROR(optim::MultiStepLR(optimizer, {3, -1}), "MultiStepLR", "3, -1");
  CHECK_ERROR(optim::SequentialLR(optimizer, {optim::StepLR(optimizer, 1)}, {2}), "SequentialLR", "1 and 1");
  CHECK_ERROR(optim::SequentialLR(optimizer, {optim::StepLR(other, 1)}, {}), "SequentialLR", "same optimiser");
  CHECK_ERROR(optim::ReduceLROnPlateau(optimizer, {.factor = 1}), "ReduceLROnPlateau", "factor");
}

TEST_CASE("a schedule that is made again for a loaded state must seek, and then keeps a change by hand") {
  for (const bool load_first : {false, true}) {
    for (const double by_hand : {1.0, 0.125}) {
      Descent first(1), second(1);
      optim::StepLR halving(first, 2, 0.5);
      for (int i = 0; i < 3; ++i) halving.step();
      first.lr() *= by_hand;
      if (load_first) second.load_state_dict(first.state_dict());
      optim::StepLR again(second, 2, 0.5);
      if (!load_first) second.load_state_dict(first.state_dict());
      second.step();
      CHECK_ERROR(again.step(), "Schedule", "start over", "seek");
      again.seek(3);
      again.step();
      CHECK(second.lr() == by_hand / 4);

      optim::StepLR next_phase(second, 1, 0.5);
      next_phase.step();
      CHECK(second.lr() == by_hand / 8);
    }
  }
}

TEST_CASE("a state does not load into other groups") {
  const Tensor a = ones({1}).requires_grad_(), b = ones({1}).requires_grad_(), c = ones({1}).requires_grad_();
  optim::SGD one({a, b, c}, {.lr = 1}), two({a}, {.lr = 2}), other_two({a, b}, {.lr = 3});
  two.add_group({b, c});
  other_two.add_group({c});
  CHECK_ERROR(two.load_state_dict(one.state_dict()), "has 1 groups", "optimiser has 2");
  CHECK_ERROR(one.load_state_dict(two.state_dict()), "has 2 groups", "optimiser has 1");
  CHECK_ERROR(two.load_state_dict(other_two.state_dict()), "group 0 has 2 parameters", "but 1");
  CHECK(two.lr() == 2);
}

TEST_CASE("a schedule throws once its optimiser has ended") {
  std::optional<Descent> optimizer(std::in_place, 1);
  optim::StepLR stairs(*optimizer, 1);
  optim::ReduceLROnPlateau plateau(*optimizer);
  optimizer.reset();
  CHECK_ERROR(stairs.step(), "Schedule", "has ended");
  CHECK_ERROR(stairs.seek(2), "has ended");
  CHECK_ERROR(plateau.step(1), "ReduceLROnPlateau", "has ended");
}
