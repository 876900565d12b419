// Steps 3 to 5.
#include "compare.hpp"

namespace checks {
namespace {

using Own = std::vector<pond::Tensor>;

// Three steps, in the second of which one parameter has no gradient if `skips`. `scale` is the gradients' size.
template <class Yours, class Theirs>
void compare_steps(const std::string& name, const Theirs& make_theirs, bool skips, double scale,
                   const std::string& hint) {
  for (const tarn::Shape& shape : {tarn::Shape{1}, {2, 3}}) {
    const Tensors weights{numbers(shape).requires_grad_(), numbers({2}, 4).requires_grad_()};
    const Own own{pond::parameter(to_pond(weights[0])), pond::parameter(to_pond(weights[1]))};
    Yours yours(own, 0.1F);
    auto theirs = make_theirs(weights);
    for (Index step = 1; step <= 3; ++step) {
      theirs.zero_grad();
      Inputs shown;
      for (std::size_t i = 0; i < own.size(); ++i) {
        const Tensor grad =
            layouts_of(scale * numbers(weights[i].shape(), step + 2 * static_cast<Index>(i)))[step == 3 ? 1 : 0];
        own[i]->grad = skips && i == 1 && step == 2 ? pond::Array() : to_pond(grad);
        shown.emplace_back(text("Parameter ", i, own[i]->grad.data == nullptr ? ", which gets no gradient," : ""),
                           weights[i].detach().clone());
        if (own[i]->grad.data == nullptr) continue;
        (weights[i] * grad).sum().backward();
        shown.emplace_back("Its gradient", grad);
      }
      trying(text("step ", step, " of ", name, " with a rate of 0.1"), shown);
      yours.step();
      theirs.step();
      for (std::size_t i = 0; i < own.size(); ++i)
        expect_close(text("parameter ", i, " afterwards"), own[i]->value, weights[i].detach(),
                     step == 3 ? "This gradient is a view." : hint);
    }
  }
}

}  // namespace

void tape() {
  const pond::Array two = to_pond(numbers({})), one = to_pond(tarn::ones({}));
  const pond::Backward hand_on = [](const pond::Array& grad) { return std::vector{grad}; };
  part("record", [&] {
    trying("record(value, {a constant}, backward)");
    const pond::Tensor plain = pond::record(two, {pond::constant(two)}, hand_on);
    expect(plain != nullptr && !plain->requires_grad && plain->inputs.empty(),
           "The result must have no history and require no gradient.");
    trying("record(value, {a constant, a parameter}, backward)");
    const pond::Tensor y = pond::record(two, {pond::constant(two), pond::parameter(two)}, hand_on);
    expect(y != nullptr && y->requires_grad && y->inputs.size() == 2 && y->backward && y->value.data == two.data,
           "The result must require a gradient, and hold the value, both inputs and the function.");
  });
  part("backward", [&] {
    expect_op(
        "backward(x, seed) on a leaf", {{"x", numbers({})}}, [](const Own& x) { return x[0]; },
        [](const Tensors& x) { return x[0] * 1; }, "",
        "The result itself may be a leaf, whose `grad` is then the seed.");
    expect_op(
        "add(a, b)", {{"a", numbers({2})}, {"b", numbers({}, 1)}}, [](const Own& x) { return add(x[0], x[1]); },
        [](const Tensors& x) { return x[0] + x[1]; }, "`record` must keep the value.",
        "Input i gets element i of what `backward` returns.");
    expect_op(
        "add(add(x, x), x)", {{"x", numbers({2})}}, [](const Own& x) { return add(add(x[0], x[0]), x[0]); },
        [](const Tensors& x) { return 3 * x[0]; }, "",
        "Shares along different paths add, and each node is listed once.");

    trying("y = f(x), z = add(y, add(y, y)), and backward(z, 1) twice");
    int calls = 0;
    const pond::Tensor x = pond::parameter(two), fixed = pond::constant(two);
    const pond::Tensor y = pond::record(two, {x, fixed}, [&](const pond::Array& grad) {
      ++calls;
      return std::vector{grad, pond::Array()};
    });
    const pond::Tensor z = add(y, add(y, y));
    pond::backward(z, one);
    expect_equal("number of calls of f's backward", text(calls), "1",
                 "A node waits until all of its users have sent their shares.");
    expect(fixed->grad.data == nullptr, "f's second input is a constant, and must get no gradient.");
    pond::backward(z, one);
    expect_close("gradient of x", x->grad, tarn::full({}, 6, tarn::float32),
                 "A leaf adds to the `grad` that it has. Any other node starts from nothing in each call.");

    trying("backward(f(f(a, b), a), 1) twice, where f hands the same array to both inputs");
    const pond::Tensor a = pond::parameter(two), b = pond::parameter(two);
    const pond::Backward hand_to_both = [](const pond::Array& grad) { return std::vector{grad, grad}; };
    const pond::Tensor result = pond::record(two, {pond::record(two, {a, b}, hand_to_both), a}, hand_to_both);
    for (int call = 0; call < 2; ++call) pond::backward(result, to_pond(tarn::ones({})));
    expect_close("gradient of b", b->grad, tarn::full({}, 2, tarn::float32),
                 "Add with +, and not with add_into: a share may be someone else's memory.");
  });
  part("multiply", [] {
    for (const auto& [a, b] : {std::pair<tarn::Shape, tarn::Shape>{{}, {}}, {{2}, {}}, {{2, 1}, {3}}}) {
      expect_op(
          "multiply(a, b)", {{"a", numbers(a)}, {"b", numbers(b, 3)}},
          [](const Own& x) { return multiply(x[0], x[1]); }, [](const Tensors& x) { return x[0] * x[1]; },
          "It is a * b.", "Multiply by the other factor, and then sum_to the input's own shape.");
    }
  });
  part("matmul", [] {
    for (const auto& [rows, depth, columns] : {std::array<Index, 3>{1, 1, 1}, {2, 2, 2}, {2, 3, 4}}) {
      expect_op(
          "matmul(a, b)", {{"a", numbers({rows, depth})}, {"b", numbers({depth, columns}, 3)}},
          [](const Own& x) { return matmul(x[0], x[1]); }, [](const Tensors& x) { return matmul(x[0], x[1]); },
          "Call matmul_kernel.", "a gets grad times b's transpose, and b gets a's transpose times grad.");
    }
    const pond::Array square = to_pond(numbers({2, 2}));
    expect_three_products([&] { return matmul(pond::parameter(square), pond::parameter(square)); });
  });
  part("relu and reshape", [] {
    for (const Tensor& input : {numbers({2}), tarn::zeros({1}), numbers({2, 3})}) {
      expect_op(
          "relu(x)", {{"x", input}}, [](const Own& x) { return relu(x[0]); },
          [](const Tensors& x) { return relu(x[0]); }, "It is max(x, 0).",
          "The gradient passes where x is above 0, and not at 0 itself.");
    }
    expect_op(
        "reshape(x, (3, 2))", {{"x", numbers({2, 3})}},
        [](const Own& x) {
          return pond::reshape(x[0], {3, 2});
        },
        [](const Tensors& x) {
          return x[0].reshape({3, 2});
        },
        "Use the reshape of step 1.", "Reshape the gradient to x's shape.");
  });
}

void modules() {
  part("Linear", [] {
    trying("Linear(200, 50)");
    pond::Linear layer(200, 50);
    expect_random(layer.weight, {200, 50}, 200);
    expect(layer.bias != nullptr && layer.bias->requires_grad, "The bias must be made by `parameter`.");
    expect_close("bias", layer.bias->value, tarn::zeros({50}), "It has one zero for each output.");
    const auto yours = [&](const Own& x) {
      std::tie(layer.weight, layer.bias) = std::pair(x[1], x[2]);
      return layer.forward(x[0], true);
    };
    expect_op(
        "Linear::forward(x)", {{"x", numbers({2, 1})}, {"weight", numbers({1, 3}, 2)}, {"bias", numbers({3}, 5)}},
        yours, [](const Tensors& x) { return matmul(x[0], x[1]) + x[2]; }, "It is x times the weight, plus the bias.",
        "Use the ops on Tensors, and not the arithmetic on Arrays, which the tape does not see.");
  });
  part("Flatten", [] {
    expect_op(
        "Flatten::forward(x)", {{"x", numbers({2, 1, 3})}},
        [](const Own& x) { return pond::Flatten().forward(x[0], true); },
        [](const Tensors& x) { return x[0].flatten(1); }, "The first axis stays.",
        "Use the reshape that takes a Tensor.");
  });
  part("Sequential", [] {
    struct Marker : pond::Module {
      pond::Tensor forward(const pond::Tensor& x, bool training) override {
        return add(multiply(x, pond::constant(pond::scalar(10))), pond::constant(pond::scalar(training ? 1 : 2)));
      }
    };
    pond::Sequential model;
    model.push_back(Marker());
    model.push_back(Marker());
    for (const bool training : {true, false}) {
      trying(text("two layers that each give 10 * x + (training ? 1 : 2), for x = 0 and training = ", training));
      expect_close("result", model.forward(pond::constant(pond::scalar(0)), training)->value,
                   tarn::full({}, training ? 11 : 22, tarn::float32),
                   "Give each layer the result of the one before, and pass `training` on.");
    }
    trying("parameters() of a Sequential with two Linear layers");
    const pond::Linear first(1, 2), second(2, 1);
    model.push_back(first);
    model.push_back(second);
    expect(model.parameters() == Own{first.weight, first.bias, second.weight, second.bias},
           "It must list the four parameters, in order.");
  });
  part("cross_entropy", [] {
    for (const Tensor& logits :
         {numbers({1, 2}) / 2, numbers({2, 3}) / 2, numbers({1, 2}) * 100, numbers({1, 2}) - 200}) {
      const std::vector<Index> labels = logits.size(0) == 1 ? std::vector<Index>{1} : std::vector<Index>{2, 0};
      expect_op(
          "cross_entropy(logits, " + in_words(labels) + ')', {{"logits", logits}},
          [&](const Own& x) { return cross_entropy(x[0], labels); },
          [&](const Tensors& x) { return cross_entropy(x[0], tarn::from_vector(labels, {logits.size(0)})); },
          "A row's loss is log(sum of exp(logit - largest)) - (the label's logit - largest). Return the mean, with the "
          "shape ().",
          "It is (the probabilities, less 1 at the label) / N, times the result's gradient.");
    }
  });
}

void optimizer() {
  part("zero_grad", [] {
    struct Idle : pond::Optimizer {
      using Optimizer::Optimizer;
      void step() override {}
    };
    trying("zero_grad() after a backward pass");
    const pond::Tensor x = pond::parameter(pond::scalar(1));
    x->grad = pond::scalar(2);
    Idle({x}, 1).zero_grad();
    expect(x->grad.data == nullptr, "The parameter's `grad` must be Array() again.");
  });
  part("SGD", [] {
    compare_steps<pond::SGD>(
        "SGD", [](const Tensors& weights) { return tarn::optim::SGD(weights, {.lr = 0.1, .momentum = 0.9}); }, true, 1,
        "Each parameter keeps its own velocity from step to step. Without a gradient, neither changes.");
  });
  part("Adam", [] {
    const auto adam = [](const Tensors& weights) { return tarn::optim::Adam(weights, {.lr = 0.1}); };
    compare_steps<pond::Adam>(
        "Adam", adam, false, 1,
        "The first step moves each weight by the rate. Divide by 1 - 0.9^steps and 1 - 0.999^steps only for the step, "
        "and keep the averages as they are. Each average needs memory of its own.");
    compare_steps<pond::Adam>("Adam", adam, false, 1e-8,
                              "For such tiny gradients, the 1e-8 counts. Add it after the square root.");
  });
}

}  // namespace checks
