// Runs the check of the step that is named. The status is 0 if it is solved, and 1 if not.
#include "compare.hpp"

#include <cmath>
#include <csignal>
#include <iostream>

namespace checks {
namespace {

std::string current_part, current_case;

[[noreturn]] void give_up(const std::string& problem) {
  std::cout << "not yet " << current_part << "\n\n" << current_case << problem << "\nNot solved yet." << std::endl;
  std::_Exit(1);
}

// Printing is not safe after a signal in general, but there is nothing left to lose.
void on_signal(int signal) {
  if (signal == SIGINT || signal == SIGTERM) give_up("It was stopped here. If it hung, look for an endless loop.");
  give_up(
      "Your code crashed on this. Look for an index outside an array, an empty shape, an Array that is not there, or a "
      "backward function that captures with [&].");
}

std::string shown(const Tensor& x) {
  if (x.numel() > 250) return text("shape ", x.shape(), ", which starts with ", x.flatten().slice(0, 0, 8), '\n');
  return text("shape ", x.shape(), x.dim() > 1 ? "\n" : "  ", x, '\n');
}

}  // namespace

void part(const std::string& name, const std::function<void()>& body) {
  current_part = name;
  current_case.clear();
  try {
    body();
  } catch (const std::exception& error) {
    give_up(text("It threw: ", error.what()));
  }
  std::cout << "ok      " << name << std::endl;
}

void trying(const std::string& call, const Inputs& inputs) {
  current_case = "The smallest case that fails is " + call + '\n';
  for (const auto& [name, x] : inputs) current_case += text(name, " has strides ", x.strides(), " and ", shown(x));
  current_case += '\n';
}

void expect(bool ok, const std::string& problem) {
  if (!ok) give_up(problem);
}

void expect_equal(const std::string& what, const std::string& yours, const std::string& right,
                  const std::string& hint) {
  expect(yours == right, text("Your ", what, ": ", yours, "\nThe right one: ", right, "\nHint: ", hint));
}

void expect_close(const std::string& what, const pond::Array& yours, const Tensor& right, const std::string& hint) {
  if (yours.data == nullptr) give_up(text("Your ", what, ": not there\ntarn's: ", shown(right), "Hint: ", hint));
  const Tensor own = to_tarn(yours);
  if (own.shape() == right.shape() && allclose(own, right, 1e-3, 1e-4)) return;
  const bool has_nan = isnan(own).any().item<bool>();
  give_up(
      text("Your ", what, ": ", shown(own), "tarn's: ", shown(right), "Hint: ", hint,
           has_nan ? "\nA nan may come from the gaps between a view's elements, which the check fills with it." : ""));
}

void expect_op(const std::string& call, const Inputs& inputs,
               const std::function<pond::Tensor(const std::vector<pond::Tensor>&)>& yours,
               const std::function<Tensor(const Tensors&)>& right, const std::string& value_hint,
               const std::string& gradient_hint) {
  for (const std::size_t layout : {0U, 1U}) {
    const std::string view_hint =
        "It works for contiguous arrays, but here they are views. Follow the strides, or call `contiguous`.";
    Inputs given;
    Tensors leaves;
    std::vector<pond::Tensor> own;
    for (const auto& [name, x] : inputs) {
      given.emplace_back(name, layouts_of(x)[layout]);
      own.push_back(pond::parameter(to_pond(given.back().second)));
      leaves.push_back(x.clone().requires_grad_());
    }
    trying(call, given);
    const Tensor expected = right(leaves);
    std::vector<pond::Tensor> arguments = own;
    const pond::Tensor y = yours(arguments);
    std::ranges::fill(arguments, nullptr);  // As in a model, they are gone before the backward pass.
    expect(y != nullptr, "It returned a null Tensor.");
    expect_close("result", y->value, expected.detach(), layout == 0 ? value_hint : view_hint);

    const Tensor seed = layouts_of(numbers(expected.shape(), 1))[layout];
    given.emplace_back("The result's gradient", seed);
    trying("the gradient of " + call, given);
    expected.backward(seed);
    pond::backward(y, to_pond(seed));
    for (std::size_t i = 0; i < own.size(); ++i) {
      expect_close("gradient of " + inputs[i].first, own[i]->grad, leaves[i].grad(),
                   layout == 0 ? gradient_hint : view_hint);
      expect_close(inputs[i].first + " afterwards", own[i]->value, inputs[i].second,
                   "An op must not change its inputs.");
    }
    given.pop_back();
    trying(call, given);  // For what the caller checks next.
  }
}

void expect_three_products(const std::function<pond::Tensor()>& op) {
  static int calls = 0;
  calls = 0;
  pond::matmul_kernel = [](const pond::Array& a, const pond::Array& b) {
    ++calls;
    return plain_matmul(a, b);
  };
  trying("one forward and one backward pass");
  const pond::Tensor y = op();
  pond::backward(y, y->value);
  expect_equal("number of calls of matmul_kernel", text(calls), "3",
               "Use it for the result and for both gradients. Then step 10 will speed up this op too.");
}

void expect_random(const pond::Tensor& weight, const tarn::Shape& shape, double inputs) {
  expect(weight != nullptr && weight->requires_grad, "The weight must be made by `parameter`.");
  expect_equal("weight's shape", in_words(weight->value.shape), text(shape), "See pond.hpp.");
  const double deviation = to_tarn(weight->value).std().item<double>(), right = std::sqrt(2 / inputs);
  expect(std::abs(deviation / right - 1) < 0.1,
         text("Your weights' standard deviation: ", deviation, "\nThe right one: about ", right,
              "\nHint: each output sums ", inputs, " inputs, so it is sqrt(2.0 / ", inputs,
              "). Mind the division of integers."));
}

Tensor numbers(const tarn::Shape& shape, Index first) {
  std::vector<float> values(static_cast<std::size_t>(shape.numel()));
  for (float& value : values) value = static_cast<float>((7 * first++ + 8) % 13 - 6);
  return tarn::from_vector(values, shape);
}

Tensors layouts_of(const Tensor& x) {
  tarn::Shape reversed, sizes;
  for (int axis = x.dim() - 1; axis >= 0; --axis) {
    reversed.push_back(axis);
    sizes.push_back(x.size(axis));
  }
  const Tensor view = tarn::zeros(sizes.with(x.dim(), 2)).select(-1, 0).permute(reversed);
  const Tensor dense = tarn::zeros(x.shape());
  for (const Tensor& copy : {dense, view}) copy.copy_(x);
  return {dense, view};
}

// The gaps hold NaN, so that reading one shows.
pond::Array to_pond(const Tensor& x) {
  Index span = 1;
  for (int axis = 0; axis < x.dim(); ++axis) span += (x.size(axis) - 1) * x.strides()[axis];
  const std::shared_ptr<float[]> storage(new float[static_cast<std::size_t>(span)]);
  std::fill_n(storage.get(), span, NAN);
  tarn::from_blob(storage.get(), x.shape(), x.strides()).copy_(x.detach());
  return {storage, storage.get(), to_pond(x.shape()), to_pond(x.strides())};
}

Tensor to_tarn(const pond::Array& x) {
  expect(x.shape.size() == x.strides.size(), text("Your array has the shape ", in_words(x.shape), " but the strides ",
                                                  in_words(x.strides), ". Each axis needs one."));
  return tarn::from_blob(x.data, x.shape, x.strides).clone();
}

}  // namespace checks

namespace pond {

Array randn(const Shape& shape, double deviation) {
  Array x = zeros(shape);
  std::normal_distribution<double> normal;
  std::generate_n(x.data, numel(shape), [&] { return static_cast<float>(deviation * normal(generator)); });
  return x;
}

std::ostream& operator<<(std::ostream& out, const Array& x) {
  return x.data == nullptr ? out << "not there" : out << checks::to_tarn(x);
}

void todo(const char* function) {
  throw std::logic_error(tarn::text('`', function, "` is not written yet. Replace its todo(...)."));
}

}  // namespace pond

int main(int argc, char** argv) {
  using namespace checks;
  const std::map<std::string, void (*)()> steps{
      {"tensor", tensor},   {"broadcasting", broadcasting}, {"tape", tape},
      {"modules", modules}, {"optimizer", optimizer},       {"convolution", convolution},
      {"pooling", pooling}, {"batch_norm", batch_norm},     {"training", training},
      {"kernel", kernel},   {"fashion", fashion},           {"race", race}};
  if (argc != 2 || !steps.contains(argv[1])) {
    std::cerr << "name one step\n";
    return 2;
  }
  for (const int signal : {SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGINT, SIGTERM}) std::signal(signal, on_signal);
  steps.at(argv[1])();
  std::cout << "Solved.\n";
}
