// The formulas of unary_table.hpp and binary_table.hpp as functions of vectors.
#pragma once

#include <tarn/core/formula_steps.hpp>

#include "fast/simd/functions.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {
namespace formulas {

using namespace core::steps;

// A vector that takes part in a formula as a tensor would.
template <class T>
struct Lanes {
  struct Condition {
    decltype(Vec<T>() < Vec<T>()) holds;
    friend Condition operator&(Condition u, Condition v) { return {u.holds && v.holds}; }
    friend Condition operator|(Condition u, Condition v) { return {u.holds || v.holds}; }
    friend Lanes where(Condition condition, Lanes yes, Lanes no) {
      return select(condition.holds, yes.lanes, no.lanes);
    }
  };

  template <class Value>
  Lanes(Value value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      lanes = Vec<T>(static_cast<T>(value));
    } else {
      lanes = value;
    }
  }

  friend Lanes operator+(Lanes u, Lanes v) { return u.lanes + v.lanes; }
  friend Lanes operator-(Lanes u, Lanes v) { return u.lanes - v.lanes; }
  friend Lanes operator*(Lanes u, Lanes v) { return u.lanes * v.lanes; }
  friend Lanes operator/(Lanes u, Lanes v) { return divide(u.lanes, v.lanes); }
  friend Lanes operator-(Lanes u) { return u * -1; }
  friend Condition operator<(Lanes u, Lanes v) { return {u.lanes < v.lanes}; }
  friend Condition operator>(Lanes u, Lanes v) { return {u.lanes > v.lanes}; }
  friend Condition operator<=(Lanes u, Lanes v) { return {u.lanes <= v.lanes}; }
  friend Condition operator>=(Lanes u, Lanes v) { return {u.lanes >= v.lanes}; }
  friend Condition operator==(Lanes u, Lanes v) { return {u.lanes == v.lanes}; }
  // xsimd's own != is false for NaN on some levels.
  friend Condition operator!=(Lanes u, Lanes v) { return {!(u.lanes == v.lanes)}; }
  friend Lanes pow(Lanes u, Lanes v) { return power<T>(u.lanes, v.lanes); }
  friend Lanes pow(Lanes u, double v) { return power_of_number<T>(u.lanes, v); }

  Vec<T> lanes;
};

// Later formulas call a row by its name, as they would on tensors. `pow` finds the two functions above.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TARN_NUMBERS [[maybe_unused]] double a = 0, [[maybe_unused]] double b = 0
#define TARN_UNARY(name, value, used, gradient)                                    \
  template <class T>                                                               \
  Lanes<T> name(Lanes<T> x, TARN_NUMBERS) {                                        \
    return value;                                                                  \
  }                                                                                \
  template <class T>                                                               \
  Lanes<T> name##_grad([[maybe_unused]] Lanes<T> used, Lanes<T> g, TARN_NUMBERS) { \
    return gradient;                                                               \
  }
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>

#define TARN_BINARY_VALUE(name, value)                  \
  template <class T>                                    \
  Lanes<T> name(Lanes<T> x, Lanes<T> y, TARN_NUMBERS) { \
    return value;                                       \
  }
#define TARN_BINARY_GRAD(name, gradient)                                                              \
  template <class T>                                                                                  \
  Lanes<T> name([[maybe_unused]] Lanes<T> x, [[maybe_unused]] Lanes<T> y, Lanes<T> g, TARN_NUMBERS) { \
    return gradient;                                                                                  \
  }
#define TARN_BINARY(name, value, x_grad, y_grad) \
  TARN_BINARY_VALUE(name, value) TARN_BINARY_GRAD(name##_x_grad, x_grad) TARN_BINARY_GRAD(name##_y_grad, y_grad)
#include <tarn/core/binary_table.hpp>
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace formulas
}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
