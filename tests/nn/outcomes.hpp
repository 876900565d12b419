// For holding a compiled model to the same model run eagerly.
#pragma once

#include "support.hpp"

enum class Order { none, first, second };

// All that a call gives: the output, the gradients, the model's state and the random stream.
inline NamedTensors outcome_of(const nn::Layer& network, const nn::Layer& model, const Tensor& given, Order order) {
  const RandomScope scope({.seed = 5});
  std::optional<NoGrad> no_grad;
  if (order == Order::none) no_grad.emplace();
  const Tensor x = given.detach().requires_grad_();
  const Tensor y = network(x);
  NamedTensors results{{"output", y.detach()}, {"next random number", rand({1})}};
  if (order != Order::none) {
    model.zero_grad();
    Tensor loss = (y * y * randn(y.shape(), y.dtype())).sum();
    if (order == Order::second) loss = pow(grad(loss, {x}, {.create_graph = true})[0], 2).sum();
    loss.backward();
    NamedTensors leaves = model.named_parameters();
    leaves.emplace_back("x", x);
    for (const auto& [key, leaf] : leaves)
      results.emplace_back("gradient of " + key, leaf.grad().defined() ? leaf.grad() : zeros_like(leaf));
  }
  for (const auto& [key, buffer] : model.named_buffers()) results.emplace_back(key, buffer.clone());
  return results;
}

inline void check_same(const NamedTensors& got, const NamedTensors& expected, double tolerance) {
  // A gradient that is 0 on paper, as that of a bias before a norm, is what is left of larger terms.
  double scale = 1;
  for (const auto& [key, values] : expected) {
    const Tensor sizes = abs(values.to(float64));
    if (values.numel() > 0) scale = std::max(scale, where(isfinite(sizes), sizes, 0).max().item<double>());
  }
  REQUIRE(got.size() == expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    INFO(got[i].first);
    CHECK_CLOSE(got[i].second, expected[i].second, tolerance, scale);
  }
}
