// Named steps for the formulas of unary_table.hpp and binary_table.hpp. V is a SIMD vector in the kernels, and a tensor
// for second derivatives.
#pragma once

#include <numbers>
#include <type_traits>

namespace tarn::core::steps {

/// The gradient of a function that is constant in pieces: 0, even if g is not finite.
template <class V>
V flat([[maybe_unused]] const V& g) {
  if constexpr (std::is_constructible_v<V, int>) {
    return 0;
  } else {
    return where(g < g, g, 0);  // NOLINT(misc-redundant-expression)
  }
}

template <class V>
V at_least(const V& x, double bound) {
  return where(x < bound, bound, x);
}

/// The gradient of one operand of a maximum or minimum.
template <class V, class Condition>
V unless_beaten(const V& g, const Condition& beaten, const Condition& tied, double tie_share) {
  return where(beaten, 0, where(tied, tie_share == 0 ? flat(g) : g * tie_share, g));
}

/// The derivative of x^y by y.
template <class V>
V power_slope(const V& x, const V& y) {
  return pow(x, y) * log(x);
}

/// The derivative of |x|^p, which is taken to be 0 at 0.
template <class V>
V abs_power_slope(const V& x, double p) {
  return p * sign(x) * pow(where(x == 0, 1, abs(x)), p - 1);
}

template <class V>
V smooth_l1_slope(const V& error, double beta) {
  return where(abs(error) >= beta, sign(error), error * (1 / beta));
}

/// The derivative of x * gate, where the gate is the sigmoid of something with the given slope.
template <class V, class Slope>
V gated_slope(const V& x, const V& gate, const Slope& slope) {
  return gate * (1 + x * slope * (1 - gate));
}

/// tanh(softplus(x)), from sigmoid(x).
template <class V>
V tanh_of_softplus(const V& gate) {
  const V q = gate * (2 - gate);
  return q / (2 - q);
}

template <class V>
V mish_slope(const V& x) {
  const V gate = sigmoid(x);
  const V t = tanh_of_softplus(gate);
  return t + x * gate * (1 - t * t);
}

template <class V>
V normal_cdf(const V& x) {
  return 0.5 + 0.5 * erf(x * (std::numbers::sqrt2 / 2));
}

template <class V>
V normal_density(const V& x) {
  return exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// The approximate GELU's (1 + tanh(u)) / 2 is sigmoid(2u). These are 2u and its derivative.
inline constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
template <class V>
V gelu_cubic(const V& x) {
  return x * (gelu_linear + gelu_linear * 0.044715 * x * x);
}
template <class V>
V gelu_cubic_slope(const V& x) {
  return gelu_linear + 3 * gelu_linear * 0.044715 * x * x;
}

}  // namespace tarn::core::steps
