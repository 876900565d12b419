#include "attention.hpp"

#include "check.hpp"

TARN_EXERCISE(attention) {
  const nn::RNNCell cell(3, 2, {.bias = false});
  const Tensor x = tarn::randn({4, 3}), u = cell.weight_ih.detach().transpose(0, 1),
               w = cell.weight_hh.detach().transpose(0, 1);
  Tensor h = tarn::zeros({1, 2});
  for (Index steps = 1; steps <= 3; ++steps) {
    h = cell(x.slice(0, steps - 1, steps), h);
    expect_close(recur(x.slice(0, 0, steps), u, w), h, tarn::text("the state after step ", steps));
  }
  const Tensor keys = tarn::randn({4, 3}), values = tarn::randn({4, 2});
  expect_close(attend(x * 0, keys, values, false), values.mean(0, true).expand({4, 2}),
               "queries of 0 take the mean of the values");
  for (const bool causal : {false, true}) {
    expect_close(attend(x, keys, values, causal),
                 tarn::scaled_dot_product_attention(x, keys, values, {.is_causal = causal}),
                 causal ? "causal attention" : "attention");
  }
}
