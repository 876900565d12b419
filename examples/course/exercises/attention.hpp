// Two ways to read a sequence, from the formulas of chapter 9. A sequence is a matrix with a row for each step.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>

namespace attention {

using tarn::Tensor;

// The state after the last step of x (steps, inputs). u is (inputs, size), w is (size, size), and the first state is 0.
inline Tensor recur(const Tensor& x, const Tensor& u, const Tensor& w) {
  Tensor h = tarn::zeros({1, w.size(0)});
  // Your turn. x.slice(0, t, t + 1) is step t, as a row.
  return h;
}

// Queries and keys are (steps, d), and values (steps, any). If it is `causal`, no step may look at a later one.
inline Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, bool causal) {
  // Your turn. tarn::masked_fill(scores, mask, -INFINITY) hides scores from tarn::softmax(scores, axis). For the mask,
  // compare tarn::arange(steps) with itself as a column, which unsqueeze(1) makes.
  return values;
}

}  // namespace attention
