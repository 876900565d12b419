// Step 9: a training loop, and a model for it. Read chapter 7.
#include <algorithm>
#include <numeric>

#include "pond/pond.hpp"

namespace pond {

namespace {

constexpr Index batch_size = 64;

// Calls `visit` with each batch. The last may be smaller.
void each_batch(const Dataset& data, bool shuffled, const std::function<void(const Dataset&)>& visit) {
  std::vector<Index> order(data.labels.size());
  std::iota(order.begin(), order.end(), 0);
  if (shuffled) std::ranges::shuffle(order, generator);
  for (Index first = 0; first < std::ssize(order); first += batch_size) {
    const Index end = std::min<Index>(first + batch_size, std::ssize(order));
    visit(take(data, {order.begin() + first, order.begin() + end}));
  }
}

}  // namespace

Dataset take(const Dataset& data, const std::vector<Index>& numbers) {
  Shape shape = data.inputs.shape;
  shape[0] = std::ssize(numbers);
  Dataset batch{zeros(shape), {}};
  for (Index i = 0; i < shape[0]; ++i) {
    add_into(slice(batch.inputs, 0, i, 1), slice(data.inputs, 0, numbers[i], 1));
    batch.labels.push_back(data.labels[numbers[i]]);
  }
  return batch;
}

float train_step(Module& model, Optimizer& optimizer, const Dataset& batch) {
  optimizer.zero_grad();
  const Tensor loss = cross_entropy(model.forward(constant(batch.inputs), true), batch.labels);
  backward(loss, scalar(1));
  optimizer.step();
  return *loss->value.data;
}

void train(Module& model, const Dataset& data, int epochs) {
  constexpr float first_rate = 0.005F;
  Adam optimizer(model.parameters(), first_rate);
  const Index all = epochs * std::ssize(data.labels);
  Index seen = 0;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    each_batch(data, true, [&](const Dataset& batch) {
      optimizer.rate = first_rate * static_cast<float>(all - seen) / static_cast<float>(all);
      train_step(model, optimizer, batch);
      seen += std::ssize(batch.labels);
    });
  }
}

double accuracy(Module& model, const Dataset& data) {
  double right = 0;
  each_batch(data, false, [&](const Dataset& batch) {
    const Array logits = contiguous(model.forward(constant(batch.inputs), false)->value);
    for (Index n = 0; n < logits.shape[0]; ++n) {
      const float* row = logits.data + n * logits.shape[1];
      if (std::max_element(row, row + logits.shape[1]) - row == batch.labels[n]) ++right;
    }
  });
  return right / static_cast<double>(data.labels.size());
}

Sequential make_model() {
  Sequential model;
  Index channels = 1;
  for (const Index next : {16, 32}) {
    model.push_back(Conv2d(channels, next, {.kernel = 3, .padding = 1}));
    model.push_back(MaxPool2d({.kernel = 2, .stride = 2}));
    model.push_back(BatchNorm2d(next));
    model.push_back(ReLU());
    channels = next;
  }
  model.push_back(Flatten());
  model.push_back(Linear(channels * 7 * 7, 128));
  model.push_back(ReLU());
  model.push_back(Linear(128, 10));
  return model;
}

}  // namespace pond
