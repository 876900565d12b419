// Changing a model, and looking inside it.
#include <set>

#include "support.hpp"

namespace {

// Each way in which a user's layer may keep its parameters.
struct Scaling : nn::Layer {
  Scaling() {
    assigned = parameter("assigned", ones({3}));
    passed_on = nn::init::uniform_(parameter("passed_on", ones({3})), 1, 2);
    Tensor reused;
    for (int i = 0; i < 3; ++i) {
      reused = parameter(text("listed", i), full({3}, i + 1));
      i == 0 ? listed.push_back(reused) : listed.push_back(std::move(reused));  // NOLINT(bugprone-use-after-move)
    }
  }
  Tensor forward(const Tensor& x) const override {
    return x * in_place * assigned * passed_on + listed[0] + listed[1] * listed[2];
  }
  std::vector<Tensor*> members() { return {&in_place, &assigned, &passed_on, &listed[0], &listed[1], &listed[2]}; }

  Tensor in_place = parameter("in_place", ones({3})), assigned, passed_on;
  std::vector<Tensor> listed;
};

struct Patient : nn::Layer {
  Patient() { list.push_back(nn::Linear(3, 3)), list.push_back(Scaling()); }
  Tensor forward(const Tensor& x) const override { return fc(list[1](list[0](body(x)))); }

  nn::Sequential& body = add("body", nn::Sequential(nn::Linear(3, 3), Scaling(), nn::Sequential(nn::Linear(3, 3))));
  nn::ModuleList<>& list = add("list", nn::ModuleList<>());
  nn::Linear& fc = add("fc", nn::Linear(3, 3));
};

std::unique_ptr<nn::Layer> any_layer(Dice& dice) {
  switch (dice.between(0, 3)) {
    case 0: return std::make_unique<Scaling>();
    case 1: return std::make_unique<nn::Sequential>(nn::Tanh(), nn::Linear(3, 3));
    case 2: return std::make_unique<nn::BatchNorm1d>(3);
    default: return std::make_unique<nn::Linear>(3, 3, nn::LinearOptions{dice.one_in(2)});
  }
}

// The members that hold a vector of 3, which are reached without asking the module for its parameters.
std::vector<Tensor*> vector_members(nn::Module& model) {
  std::vector<Tensor*> all;
  for (const auto& [key, module] : model.named_modules()) {
    if (auto* linear = dynamic_cast<nn::Linear*>(module)) all.push_back(&linear->bias);
    if (auto* norm = dynamic_cast<nn::BatchNorm*>(module)) all.insert(all.end(), {&norm->weight, &norm->bias});
    if (auto* scaling = dynamic_cast<Scaling*>(module)) std::ranges::copy(scaling->members(), std::back_inserter(all));
  }
  return all;
}

void change(Patient& model, Dice& dice) {
  const std::vector<Tensor*> members = vector_members(model);
  Tensor& member = *members[dice.between(0, std::ssize(members) - 1)];
  Tensor& other = *members[dice.between(0, std::ssize(members) - 1)];
  switch (dice.between(0, 10)) {
    case 0: return model.body.replace(dice.between(-3, 2), any_layer(dice));
    case 1: return model.list.replace(dice.between(0, 1), any_layer(dice));
    case 2: model.fc = nn::Linear(3, 3, {dice.one_in(2)}); return;
    case 3: member = randn({3}).requires_grad_(); return;
    case 4: member = other.defined() ? other : member; return;
    case 5: return model.body[dice.between(0, 2)].requires_grad_(dice.one_in(2));
    case 6: return model.train(dice.one_in(2));
    case 7: model.body = nn::Sequential(any_layer(dice), any_layer(dice), any_layer(dice)); return;
    case 8: return member.defined() && other.defined() ? std::swap(member, other) : void();
    case 9: {
      Tensor copy = member;
      copy = ones({3});
      return;
    }
    default: {
      const TemporaryFolder folder;
      save_safetensors(folder.path / "state", model.state_dict());
      model.load_state_dict(load_safetensors(folder.path / "state"));
    }
  }
}

Index count_of(const std::string& part, const std::string& whole) {
  Index count = 0;
  for (std::size_t at = whole.find(part); at != std::string::npos; at = whole.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("after any changes, forward uses exactly the tensors that a model lists") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Dice dice{{seed}};
    Patient model;
    for (int round = 0; round < 25; ++round) {
      CAPTURE(seed, round);
      change(model, dice);
      for (const auto& entry : model.named_modules()) REQUIRE(entry.second->is_training() == model.is_training());
      const TensorMap state = model.state_dict();
      for (const auto& [key, tensor] : model.named_parameters())
        REQUIRE(state.at(key).array().bytes() == tensor.array().bytes());

      // With all thawed, the tape has a leaf for each listed parameter and no other, and each member is listed.
      const std::vector<Tensor> listed = model.parameters();
      std::vector<Tensor> frozen;
      std::ranges::copy_if(listed, std::back_inserter(frozen), [](const Tensor& p) { return !p.requires_grad(); });
      model.requires_grad_(true);
      const std::string tape = to_dot(model(randn({4, 3})), model.named_parameters());
      REQUIRE(count_of("ellipse", tape) == std::ssize(listed));
      REQUIRE(count_of("\"leaf", tape) == 0);
      for (const Tensor* member : vector_members(model))
        REQUIRE((!member->defined() || std::ranges::any_of(listed, [&](const Tensor& p) { return p.is(*member); })));
      for (const Tensor& parameter : frozen) parameter.requires_grad_(false);
    }
  }
}

TEST_CASE("an assigned weight is used, trained and saved") {
  nn::Linear layer(1, 1, {.bias = false});
  layer.weight = tensor({{5.0F}}).requires_grad_();
  auto copy = layer.weight;
  copy = copy * 2;
  optim::SGD optimizer(layer.parameters(), {.lr = 1});
  layer(ones({1})).backward();
  optimizer.step();
  CHECK(layer.weight.item<float>() == 4);
  CHECK(layer.state_dict().at("weight").item<float>() == 4);
}

TEST_CASE("a copy of a layer follows its own members") {
  Scaling original;
  Scaling copy = original;
  for (Tensor* member : copy.members()) *member = full({3}, 7);
  for (const auto& [key, value] : copy.state_dict()) CHECK(value.at<float>({0}) == 7);
  for (const auto& [key, value] : original.state_dict()) CHECK(value.at<float>({0}) < 4);
  Scaling moved;
  moved = std::move(copy);
  for (Tensor* member : moved.members()) *member = full({3}, 9);
  for (const auto& [key, value] : moved.state_dict()) CHECK(value.at<float>({0}) == 9);
  CHECK(original.state_dict().at("listed1").at<float>({0}) == 2);
}

TEST_CASE("tied weights are one parameter, which a file may store once") {
  nn::Sequential model(nn::Linear(2, 2), nn::Linear(2, 2));
  auto& second = dynamic_cast<nn::Linear&>(model[1]);
  second.weight = dynamic_cast<nn::Linear&>(model[0]).weight;
  CHECK(model.parameters().size() == 3);
  TensorMap state = model.state_dict();
  state["0.weight"] = ones({2, 2});
  CHECK(state.erase("1.weight") == 1);
  model.load_state_dict(state);
  CHECK_CLOSE(second.weight, ones({2, 2}), 0);
  state.erase("0.weight");
  CHECK_ERROR(model.load_state_dict(state), "missing: 0.weight, 1.weight");
}

TEST_CASE("a child cannot be assigned a layer of another class") {
  struct Doubled : nn::Linear {
    using Linear::Linear;
    Tensor forward(const Tensor& x) const override { return 2 * Linear::forward(x); }
  };
  struct Pair : nn::Sequential {
    Pair() : Sequential(nn::Linear(3, 3), nn::ReLU()) {}
  };
  Patient model;
  CHECK_ERROR(model.fc = Doubled(3, 3), "layer fc", "replace");
  model.body = Pair();
  CHECK(model.body.size() == 2);
  nn::Sequential pools(nn::MaxPool1d(2));
  dynamic_cast<nn::Pool&>(pools[0]) = nn::AvgPool1d(2);
  CHECK(pools(tensor({{1.0F, 3.0F}})).item<float>() == 2);
}

TEST_CASE("the mode reaches copies") {
  struct Forgetful : nn::Layer {
    nn::Dropout drop = add("drop", nn::Dropout(1));
    Tensor forward(const Tensor& x) const override { return drop(x); }
  };
  Forgetful model;
  auto copy = model;
  copy.eval();
  CHECK(!model.is_training());
  CHECK(model(ones({1})).item<float>() == 1);

  const nn::Dropout pattern;
  nn::Sequential teacher(pattern), student(pattern);
  teacher.eval();
  CHECK(student[0].is_training());
  CHECK(nn::Sequential(pattern)[0].is_training());
  teacher.push_back(nn::Dropout());
  CHECK(!teacher[1].is_training());
}

TEST_CASE("a Sequential is sliced, iterated, and takes functions") {
  nn::Sequential model(
      nn::Linear(2, 3), [](const Tensor& x) { return x * 0 + 1; }, nn::BatchNorm1d(3), nn::Linear(3, 4));
  CHECK_CLOSE(model.slice(0, -2)(ones({2})), ones({3}), 0);
  nn::Sequential tail = model.slice(2);
  tail.push_back(nn::Linear(4, 1));
  CHECK(tail.state_dict().contains("4.weight"));
  CHECK(&tail[1] == &model[3]);
  CHECK(model.slice(3, 1).size() == 0);
  std::string names;
  for (const auto& layer : model) names += layer.describe() + " ";
  for (const auto& entry : model.named_buffers()) names += entry.first + " ";
  CHECK(names == "Linear(2, 3) Lambda BatchNorm1d(3) Linear(3, 4) 2.running_mean 2.running_var 2.num_batches_tracked ");

  const nn::Layer& old = model[-1];
  model.replace(-1, nn::Identity());
  CHECK(old(ones({3})).numel() == 4);
  CHECK_ERROR(model.replace(4, nn::ReLU()), "Sequential", "no layer 4");
  CHECK_ERROR(model.replace(0, std::unique_ptr<nn::Layer>()), "null");
}

TEST_CASE("hooks see each layer of a Sequential") {
  nn::Sequential model(nn::Conv1d(1, 2, 1), nn::BatchNorm1d(2), nn::ReLU());
  model.eval();
  const NoGrad no_grad;
  const Tensor x = randn({2, 1, 9});
  Tensor expected = x;
  for (const nn::Layer& layer : model) {
    expected = layer(expected);
    Tensor seen;
    const HookHandle hook = layer.register_forward_hook([&](const Tensor&, const Tensor& y) { seen = y; });
    model(x);
    CHECK_SUMS(seen, expected, 1e-6);
  }
  HookHandle hook = model[1].register_forward_hook([](const Tensor&, const Tensor& y) { return y * 0 - 1; });
  CHECK_CLOSE(model(x), zeros({2, 2, 9}), 0);
  hook.remove();
  CHECK_SUMS(model(x), expected, 1e-6);
}

TEST_CASE("a summary has a row for each layer that ran, and leaves the random stream") {
  struct UNet : nn::Layer {
    Tensor forward(const Tensor& x) const override {
      const auto [values, indices] = pool.forward_with_indices(down(x));
      return forgotten(unpool(values, indices));
    }
    nn::Sequential& down = add("down", nn::Sequential(nn::Conv2d(1, 5, 1), nn::ReLU()));
    nn::MaxPool2d& pool = add("pool", nn::MaxPool2d(2));
    nn::MaxUnpool2d& unpool = add("unpool", nn::MaxUnpool2d(2));
    nn::Conv2d forgotten{5, 7, 1};
  };
  const std::string table = nn::summary(UNet(), {1, 1, 8, 8});
  for (const char* part : {"down.0 Conv2d", "down.1 ReLU", "(1, 5, 4, 4)", "unpool Max", "?   Conv2d(5, 7", "add()"})
    CHECK(table.find(part) != std::string::npos);

  const nn::Residual random(nn::Sequential(nn::FractionalMaxPool2d(2, {.output_size = 2})),
                            nn::Sequential(nn::AdaptiveAvgPool2d(2)));
  const std::uint64_t position = random_state().position;
  nn::summary(random, {1, 1, 8, 8});
  CHECK(random_state().position == position);
}

TEST_CASE("an error deep in a model has the layer's key") {
  Patient model;
  model.body.replace(2, nn::Sequential(nn::Tanh(), nn::Conv1d(9, 3, 1), nn::ReLU()));
  CHECK_ERROR(model.forward(ones({2, 3})), "layer body.2.1, Conv1d(9, 3", "needs 9 channels");
  model.body = nn::Sequential();
  model.list.replace(0, nn::Linear(4, 3));
  CHECK_ERROR(model(ones({2, 3})), "layer list.0, Linear(4, 3): linear");
}

TEST_CASE("a very long model and its optimiser can be built") {
  nn::Sequential model;
  for (int i = 0; i < 50'000; ++i) model.push_back(nn::Linear(1, 1, {.bias = false}));
  CHECK(optim::SGD(model.parameters()).state_dict().contains("49999.step"));
}

TEST_CASE("what a constructor does with its locals and vectors loses no parameter") {
  struct Careless : nn::Layer {
    Careless() {
      Tensor local = full({1}, 2);
      local = parameter("a", local);
      a = local;
      local = full({1}, 3);
      auto first = parameter("b", local);
      b = first;
      first = first.detach();
      for (const int value : {5, 7, 11, 13}) {
        list.insert(list.begin(), parameter(text("c", value), full({1}, value)));
        if (value == 5) current = list[0];
      }
      current = list[0];
      list.erase(list.begin() + 1);
    }
    Tensor forward(const Tensor& x) const override { return x; }
    Tensor a, b, current;
    std::vector<Tensor> list;
  } layer;
  CHECK_CLOSE(cat(layer.parameters()), tensor({2, 3, 5, 7, 11, 13}), 0);
  CHECK(layer.parameters()[1].is(layer.b));
  layer.a = layer.list[2] = ones({1});
  CHECK(layer.state_dict().at("a").item<int>() == 1);
  CHECK(layer.state_dict().at("c5").item<int>() == 1);
}

TEST_CASE("a member that was moved from is still the member") {
  nn::Linear a(1, 1), b(1, 1);
  const auto listed = [](const nn::Module& module) { return module.state_dict().at("weight").item<int>(); };
  a.weight = full({1, 1}, 1);
  b.weight = full({1, 1}, 2);
  std::swap(a.weight, b.weight);
  CHECK((listed(a) == 2 && listed(b) == 1));

  Tensor old = std::exchange(a.weight, full({1, 1}, 3));
  old = old * 10;
  CHECK(listed(a) == 3);

  std::vector<Tensor> kept;
  kept.push_back(std::move(a.weight));
  kept.resize(100);
  a.weight = full({1, 1}, 4);
  kept[0] = full({1, 1}, 5);
  CHECK(listed(a) == 4);
  CHECK(!kept[0].requires_grad());
}

TEST_CASE("modules that are moved about keep their own members") {
  std::vector<Scaling> layers(2);
  Scaling first, second;
  for (int round = 0; round < 3; ++round) {
    layers.insert(layers.begin(), round == 0 ? Scaling() : first);
    std::swap(first, second);
    std::swap(layers[1], first);
    layers.push_back(std::move(second));
    second = round == 1 ? layers[0] : Scaling();
    layers.erase(layers.begin() + 2);
    std::swap(first.listed[0], second.assigned);
  }
  std::vector<Scaling*> all{&first, &second};
  for (Scaling& layer : layers) all.push_back(&layer);
  int next = 0;
  for (Scaling* layer : all) {
    for (Tensor* member : layer->members()) *member = full({3}, ++next);
  }
  next = 0;
  for (const Scaling* layer : all) {
    REQUIRE(layer->parameters().size() == 6);
    for (const Tensor& parameter : layer->parameters()) CHECK(parameter.at<int>({0}) == ++next);
  }
}

TEST_CASE("a move between two members of a layer loses neither") {
  Scaling layer;
  const Tensor second = layer.listed[1];
  layer.listed[0] = std::move(layer.listed[1]);
  layer.listed[1] = full({3}, 7);
  CHECK(layer.state_dict().at("listed0").at<int>({0}) == 7);
  CHECK(layer.parameters()[4].is(second));
}

TEST_CASE("a tensor that outlives its layer is a plain variable") {
  Tensor moved = nn::Linear(2, 2).weight, copied;
  {
    const nn::Linear layer(2, 2);
    copied = layer.weight;
  }
  moved = ones({2});
  copied = ones({2});
  CHECK((!moved.requires_grad() && !copied.requires_grad()));
}
