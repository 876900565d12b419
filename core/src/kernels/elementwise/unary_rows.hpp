// The kernels that the rows of unary_table.hpp give. At the scalar level they are the plain loops of the formulas.
#pragma once

#include <numbers>

#include "kernels/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

namespace formulas {

// A vector that takes part in a formula as a tensor would.
template <class T>
struct Lanes {
  struct Condition {
    decltype(Vec<T>() < Vec<T>()) holds;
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

  Vec<T> lanes;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TARN_UNARY(name, value, used, gradient)                                                 \
  template <class T>                                                                            \
  Lanes<T> name(Lanes<T> x, [[maybe_unused]] double a = 0) {                                    \
    return value;                                                                               \
  }                                                                                             \
  template <class T>                                                                            \
  Lanes<T> name##_grad(Lanes<T> g, [[maybe_unused]] Lanes<T> used, [[maybe_unused]] double a) { \
    return gradient;                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>

}  // namespace formulas

template <class T>
TARN_KERNEL void unary(core::Unary op, double a, const T* x, T* y, Index n) {
  switch (op) {
#define TARN_UNARY(name, ...) \
  case core::Unary::name:     \
    return for_vectors<T>(    \
        n, [=](Index i, Index count) { store(y + i, formulas::name<T>(load(x + i, count), a).lanes, count); });
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  }
}

template <class T>
TARN_KERNEL void unary_grad(core::Unary op, double a, const T* grad, const T* used, T* dx, Index n) {
  switch (op) {
#define TARN_UNARY(name, ...)                                                                                \
  case core::Unary::name:                                                                                    \
    return for_vectors<T>(n, [=](Index i, Index count) {                                                     \
      store(dx + i, formulas::name##_grad<T>(load(grad + i, count), load(used + i, count), a).lanes, count); \
    });
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
