#include "attention.hpp"

#include "check.hpp"

TARN_EXERCISE(attention) {
  const nn::RNNCell cell(3, 2, {.bias = false});
  const Tensor x = tarn::randn({4, 3}), u = cell.weight_ih.detach().transpose(0, 1),
               w = cell.weight_hh.detach().transpose(0, 1);
  Tensor h = tarn::zeros({1, 2});
  for (Index steps = 1; steps <= 3; ++steps) {
    h = cell(x.slice(0, steps - 1, steps), h);
    expect_close(recur(x.slice(0, 0, steps), u, w), h, tarn::text("the state after step ", steps),
                 "The new state is tanh(matmul(step, u) + matmul(h, w)).");
  }
  const Tensor queries = tarn::tensor({{1.0F, 0.0F}, {0.0F, 2.0F}}), keys = tarn::tensor({{1.0F, 1.0F}, {0.0F, 2.0F}});
  const Tensor values = tarn::tensor({{10.0F}, {20.0F}});
  std::cout << "The queries are\n" << queries << "\nthe keys\n" << keys << "\nand the values\n" << values << '\n';
  expect_close(attend(queries * 0, keys, values, false), values.mean(0, true).expand({2, 1}),
               "queries of 0 take the mean of the values", "Multiply the weights with the values.");
  const auto compare = [](const Tensor& q, const Tensor& k, const Tensor& v, const std::string& which) {
    expect_close(attend(q, k, v, false), tarn::scaled_dot_product_attention(q, k, v), "attention on " + which,
                 "Divide the scores by the square root of d. Each query's row of weights must sum to 1.");
    expect_close(attend(q, k, v, true), tarn::scaled_dot_product_attention(q, k, v, {.is_causal = true}),
                 "causal attention on " + which, "Hide a score where its column is greater than its row.");
  };
  compare(queries, keys, values, "those");
  if (failures == 0) compare(x, tarn::randn({4, 3}), tarn::randn({4, 2}), "four random steps");
}
