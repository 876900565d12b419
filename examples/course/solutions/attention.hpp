// Two ways to read a sequence, from the formulas of chapter 9. A sequence is a matrix with a row for each step.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>

namespace attention {

using tarn::Tensor;

// The state after the last step of x (steps, inputs). u is (inputs, size), w is (size, size), and the first state is 0.
inline Tensor recur(const Tensor& x, const Tensor& u, const Tensor& w) {
  Tensor h = tarn::zeros({1, w.size(0)});
  for (tarn::Index t = 0; t < x.size(0); ++t)
    h = tarn::tanh(tarn::matmul(x.slice(0, t, t + 1), u) + tarn::matmul(h, w));
  return h;
}

// Queries and keys are (steps, d), and values (steps, any). If it is `causal`, no step may look at a later one.
inline Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, bool causal) {
  Tensor scores = tarn::matmul(queries, keys.transpose(0, 1)) / std::sqrt(queries.size(1));
  const Tensor steps = tarn::arange(queries.size(0));
  if (causal) scores = tarn::masked_fill(scores, steps > steps.unsqueeze(1), -INFINITY);
  return tarn::matmul(tarn::softmax(scores, 1), values);
}

}  // namespace attention
