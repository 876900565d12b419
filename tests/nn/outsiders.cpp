// A layer that a model uses but does not list is never silently untrained or unsaved.
#include "support.hpp"

namespace {

// Its member `fc` was not given to `add`.
struct Forgetful : nn::Layer {
  nn::Linear& first = add("first", nn::Linear(3, 4));
  nn::Linear fc{4, 2};
  std::function<Tensor(const Tensor&)> head = [this](const Tensor& x) { return fc(x); };

  Tensor forward(const Tensor& x) const override { return head(first(x)); }
};

void train_once(const nn::Layer& network) { network(randn({5, 3})).sum().backward(); }

}  // namespace

TEST_CASE("training and saving name a layer that is outside the model") {
  const Forgetful model;
  CHECK_ERROR(train_once(model), "Forgetful", "Linear(4, 2)", "add");
  CHECK(!model.first.weight.grad().defined());
  CHECK_ERROR(model.state_dict(), "Linear(4, 2)", "add");
  CHECK_ERROR(train_once(nn::compile(model)), "Linear(4, 2)", "add");
  CHECK(nn::summary(model, {1, 3}).find('?') != std::string::npos);

  const Forgetful only_predicting;
  {
    const NoGrad no_grad;
    only_predicting(randn({5, 3}));
  }
  CHECK_ERROR(only_predicting.state_dict(), "Linear(4, 2)", "add");

  Forgetful direct;
  direct.head = [&](const Tensor& x) { return direct.fc.forward(x); };
  CHECK_ERROR(train_once(direct), "'weight' of shape (2, 4)", "add");

  const nn::Linear captured(4, 2);
  nn::Sequential with_lambda(nn::Linear(3, 4), [captured](const Tensor& x) { return captured(x); });
  CHECK_ERROR(train_once(with_lambda), "Linear(4, 2)", "add");
}

TEST_CASE("training names a layer outside the model however that is called") {
  struct Pair : nn::Module {
    nn::Linear& first = add("first", nn::Linear(3, 4));
    nn::Sequential head{nn::Linear(4, 2)};
    Tensor forward(const Tensor& a, const Tensor& b) const { return head(first(a) - first(b)); }
  } pair;
  const Forgetful single;
  const optim::SGD one(pair.parameters(), {.lr = 0.1}), other(single.parameters(), {.lr = 0.1});
  const Tensor x = randn({5, 3});
  CHECK_ERROR(pair.forward(x, x).sum().backward(), "Linear", "(2", "add");
  CHECK_ERROR(single.forward(x).sum().backward(), "Linear", "(2", "add");
  CHECK(!pair.first.weight.grad().defined());
  pair.head.requires_grad_(false);
  pair.forward(x, x).sum().backward();

  // Neither the rest of a model nor a network with an optimiser of its own is forgotten.
  const nn::Sequential partly(nn::Linear(3, 3), nn::Linear(3, 3));
  const nn::Linear critic(3, 1);
  const optim::SGD of_head(partly[1].parameters(), {.lr = 0.1}), of_critic({critic.weight, critic.bias}, {.lr = 0.1});
  critic(partly(x)).sum().backward();
  CHECK(critic.weight.grad().defined());
}

TEST_CASE("a member that is a copy is outside the model once it is assigned to") {
  struct Copying : nn::Layer {
    nn::Linear fc = add("fc", nn::Linear(3, 2));
    Tensor forward(const Tensor& x) const override { return fc(x); }
  };
  Copying whole, in_part;
  for (const Copying* model : {&whole, &in_part}) train_once(*model);
  CHECK(whole.parameters()[0].grad().defined());
  whole.fc = nn::Linear(3, 7);
  in_part.fc.bias = zeros({2});
  CHECK_ERROR(train_once(whole), "Linear(3, 7)", "&");
  CHECK_ERROR(train_once(in_part), "'bias'", "&");
  CHECK_ERROR(whole.state_dict(), "Linear(3, 7)");
}

TEST_CASE("eval does not silently miss a layer") {
  struct Dropping : nn::Layer {
    nn::Dropout drop{0.5};
    nn::MaxPool1d pool{2};
    nn::InstanceNorm1d norm{2};
    Tensor forward(const Tensor& x) const override { return drop(pool(x + norm(x))); }
  } model;
  model(ones({2, 4}));
  model.eval();
  CHECK_ERROR(model(ones({2, 4})), "Dropout", "eval", "add");
  model.drop.eval();
  CHECK_CLOSE(model(ones({2, 4})), ones({2, 2}), 0);
}

TEST_CASE("a teacher, a loss network and a probe may be outside on purpose") {
  Forgetful frozen;
  frozen.fc.requires_grad_(false);
  train_once(frozen);
  CHECK(frozen.first.weight.grad().defined());
  CHECK(frozen.state_dict().size() == 2);

  Forgetful taught;
  taught.head = [&](const Tensor& x) {
    const Tensor advice = [&] {
      const NoGrad no_grad;
      return taught.fc(x);
    }();
    return x * advice.sum();
  };
  train_once(taught);
  {
    const NoGrad no_grad;
    taught(randn({5, 3}));
  }
  CHECK(taught.state_dict().size() == 2);

  const nn::Sequential generator(nn::Linear(3, 4), nn::ReLU());
  const nn::Linear critic(4, 1);
  const HookHandle probe = generator[0].register_forward_hook([&](const Tensor&, const Tensor& y) { critic(y); });
  train_once(nn::Lambda([&](const Tensor& x) { return critic(generator(x)); }));
  CHECK(critic.weight.grad().defined());
  CHECK(generator.state_dict().size() == 2);
}

TEST_CASE("a network that a pipeline only borrows can be trained by itself") {
  const nn::Linear network(3, 2);
  nn::Sequential pipeline([&](const Tensor& x) { return network(x); }, nn::Softmax(1));
  CHECK_ERROR(train_once(pipeline), "Linear(3, 2)", "add");
  train_once(network);
  CHECK(network.weight.grad().defined());
  CHECK_ERROR(train_once(pipeline), "Linear(3, 2)", "add");
  pipeline.replace(0, network);
  train_once(pipeline);
  CHECK(pipeline.state_dict().size() == 2);
}

TEST_CASE("a weight that was replaced is outside the model") {
  struct Remembering : nn::Layer {
    Tensor gain = parameter("gain", ones({3})), alias = gain;
    Tensor forward(const Tensor& x) const override { return x * gain * alias; }
  } model;
  train_once(model);
  model.gain = zeros({3});
  CHECK_ERROR(train_once(model), "'gain'");
}

TEST_CASE("a part of a model may use another part") {
  nn::Sequential model(nn::Linear(3, 3), nn::Sequential(nn::Linear(3, 3)));
  dynamic_cast<nn::Sequential&>(model[1]).push_back([&](const Tensor& x) { return model[0](x); });
  train_once(model[1]);
  train_once(model);
  CHECK(model.state_dict().size() == 4);
}

TEST_CASE("plain values that are assigned to a parameter train if it did") {
  nn::Linear fc(3, 2), frozen(3, 2), tied(3, 2);
  frozen.requires_grad_(false);
  fc.weight = ones({2, 3});
  frozen.weight = ones({2, 3});
  tied.weight = frozen.weight;
  optim::SGD optimizer(fc.parameters(), {.lr = 0.5});
  fc(ones({1, 3})).sum().backward();
  optimizer.step();
  CHECK_CLOSE(fc.weight, full({2, 3}, 0.5), 0);
  CHECK(!frozen.weight.requires_grad());
  CHECK(!tied.weight.requires_grad());
}

TEST_CASE("layers that are made in a call's arguments draw their weights from left to right") {
  const RandomScope scope({.seed = 4});
  const nn::Embedding table(5, 3, {.padding_idx = 1});
  const nn::Linear first(3, 3), second(3, 3), third(3, 3);
  const nn::Conv1d last(3, 2, 1);
  const Tensor next = rand({1});
  const nn::Sequential expected(table, nn::ReLU(), nn::Residual(nn::Sequential(first, second), nn::Sequential(third)),
                                last);

  manual_seed(4);
  const nn::Sequential model(
      nn::Embedding(5, 3, {.padding_idx = 1}), nn::ReLU(),
      nn::Residual(nn::Sequential(nn::Linear(3, 3), nn::Linear(3, 3)), nn::Sequential(nn::Linear(3, 3))),
      std::make_unique<nn::Conv1d>(3, 2, 1));
  CHECK_CLOSE(rand({1}), next, 0);
  for (const auto& [key, weight] : expected.state_dict()) CHECK_CLOSE(model.state_dict().at(key), weight, 0);

  // One whose constructor has worked on its weights keeps them, and no other layer gets the same numbers.
  struct Scaled : nn::Linear {
    Scaled() : Linear(3, 3) { weight.detach() *= 2; }
  };
  const TensorMap mixed = nn::Sequential(Scaled(), nn::Linear(3, 3)).state_dict();
  CHECK(!allclose(mixed.at("0.weight"), mixed.at("1.weight") * 2));
  struct Measured : nn::Layer {
    nn::Linear& fc = add("fc", nn::Linear(3, 3));
    Tensor length = parameter("length", vector_norm(fc.weight.detach()));
    Tensor forward(const Tensor& x) const override { return fc(x) * length; }
  };
  const TensorMap measured = nn::Sequential(Measured(), nn::Linear(3, 3)).state_dict();
  CHECK_CLOSE(measured.at("0.length"), vector_norm(measured.at("0.fc.weight")), 0);

  // Layers that were made beforehand keep theirs, in any order.
  nn::Linear early(3, 3), late(3, 3);
  const Tensor before = early.weight.clone();
  const nn::Sequential turned(std::move(late), std::move(early));
  CHECK_CLOSE(turned.state_dict().at("1.weight"), before, 0);
}
