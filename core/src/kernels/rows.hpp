// Elementwise ops, reductions and optimiser steps over contiguous rows.
#pragma once

#include "simd.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

using core::Binary;
using core::Reduce;
using core::Unary;

template <class T>
TARN_KERNEL void unary(Unary op, const T* x, T* y, Index n) {
  using V = Vec<T>;
  const auto apply = [=](auto f) {
    for_vectors<T>(n, [=](Index i, Index count) { store(y + i, f(load(x + i, count)), count); });
  };
  switch (op) {
    case Unary::neg: return apply([](V v) { return v * V(-1); });
    case Unary::abs: return apply([](V v) { return math::abs(v); });
    case Unary::sign: return apply([](V v) { return signum(v); });
    case Unary::relu: return apply([](V v) { return relu(v); });
    case Unary::sqrt: return apply([](V v) { return square_root(v); });
    case Unary::exp: return apply([](V v) { return math::exp(v); });
    case Unary::log: return apply([](V v) { return math::log(v); });
    case Unary::log1p: return apply([](V v) { return math::log1p(v); });
    case Unary::tanh: return apply([](V v) { return math::tanh(v); });
    case Unary::sigmoid: return apply([](V v) { return divide(V(1), V(1) + math::exp(-v)); });
    case Unary::erf: return apply([](V v) { return math::erf(v); });
  }
}

template <class T>
TARN_KERNEL void binary(Binary op, const T* a, Index a_step, const T* b, Index b_step, T* y, Index n) {
  using V = Vec<T>;
  const auto apply = [=](auto f) {
    const V first_a(*a);
    const V first_b(*b);
    const auto loop = [=](auto left, auto right) {
      for_vectors<T>(n, [=](Index i, Index count) { store(y + i, f(left(i, count), right(i, count)), count); });
    };
    const auto each_a = [=](Index i, Index count) { return load(a + i, count); };
    const auto each_b = [=](Index i, Index count) { return load(b + i, count); };
    if (a_step == 0)
      return loop([=](Index, Index) { return first_a; },
                  [=](Index i, Index count) { return b_step == 0 ? first_b : each_b(i, count); });
    b_step == 0 ? loop(each_a, [=](Index, Index) { return first_b; }) : loop(each_a, each_b);
  };
  switch (op) {
    case Binary::add: return apply([](V u, V v) { return u + v; });
    case Binary::sub: return apply([](V u, V v) { return u - v; });
    case Binary::mul: return apply([](V u, V v) { return u * v; });
    case Binary::div: return apply([](V u, V v) { return divide(u, v); });
    case Binary::maximum: return apply([](V u, V v) { return maximum(u, v); });
    case Binary::minimum: return apply([](V u, V v) { return maximum(u * V(-1), v * V(-1)) * V(-1); });
    case Binary::pow:
      if (b_step == 0 && *b == 2) return apply([](V u, V) { return u * u; });
      // The C library's is exact for whole powers and right for special values, which xsimd's is not.
      for (Index i = 0; i < n; ++i) y[i] = std::pow(a[i * a_step], b[i * b_step]);
      return;
    case Binary::relu_grad: return apply([](V grad, V output) { return select(output <= V(0), V(0), grad); });
  }
}

// Calls body(the merging function, its neutral value).
template <class T, class Body>
auto with_reduction(Reduce op, Body body) {
  using V = Vec<T>;
  if (op == Reduce::sum) return body([](V a, V b) { return a + b; }, T(0));
  return body([](V a, V b) { return maximum(a, b); }, -infinity<T>);
}

template <class T>
TARN_KERNEL T reduce_row(Reduce op, const T* x, Index n) {
  if (n > 128 * lanes<T>) {  // Adding halves keeps a long sum accurate.
    const Index half = n / 2 / lanes<T> * lanes<T>;
    const T halves[] = {reduce_row(op, x, half), reduce_row(op, x + half, n - half)};
    return op == Reduce::sum       ? halves[0] + halves[1]
           : std::isnan(halves[1]) ? halves[1]
                                   : std::max(halves[0], halves[1]);
  }
  return with_reduction<T>(op, [=](auto merge, T neutral) {
    Vec<T> parts[4];
    repeat<4>([&](int u) { parts[u] = Vec<T>(neutral); });
    Index i = 0;
    for (; i + 4 * lanes<T> <= n; i += 4 * lanes<T>) {
      repeat<4>([&](int u) { parts[u] = merge(parts[u], load(x + i + u * lanes<T>)); });
    }
    for (; i + lanes<T> <= n; i += lanes<T>) parts[0] = merge(parts[0], load(x + i));
#if TARN_VECTOR_BYTES > 0
    if (i < n)
      parts[1] = merge(parts[1], select(lane_numbers<T>() < static_cast<T>(n - i), load(x + i), Vec<T>(neutral)));
#endif
    return fold(merge(merge(parts[0], parts[1]), merge(parts[2], parts[3])), merge);
  });
}

template <class T>
TARN_KERNEL void reduce_columns(Reduce op, Rows<const T> x, Index rows, Index columns, T* y) {
  with_reduction<T>(op, [=](auto merge, T neutral) {
    for_column_blocks<T>(columns, [&]<int U>(Index first) {
      Vec<T> totals[U];
      repeat<U>([&](int u) { totals[u] = Vec<T>(neutral); });
      for (Index r = 0; r < rows; ++r) {
        repeat<U>([&](int u) { totals[u] = merge(totals[u], load(x.data + r * x.pitch + first + u * lanes<T>)); });
      }
      repeat<U>([&](int u) { store(y + first + u * lanes<T>, totals[u], columns - first - u * lanes<T>); });
    });
  });
}

template <class T>
Vec<T> constant(double value) {
  return Vec<T>(static_cast<T>(value));
}

template <class T>
TARN_KERNEL void sgd(const core::SgdStep& given, T* weight, const T* grad, T* velocity, Index n) {
  const core::SgdStep step = given;  // A copy that stores cannot alias.
  for (Index i = 0; i < n; i += lanes<T>) {
    const Vec<T> w = load(weight + i, n - i);
    Vec<T> g = load(grad + i, n - i);
    if (step.weight_decay != 0) g = mul_add(w, constant<T>(step.weight_decay), g);
    if (velocity != nullptr) {
      const Vec<T> v =
          mul_add(load(velocity + i, n - i), constant<T>(step.momentum), g * constant<T>(1 - step.dampening));
      store(velocity + i, v, n - i);
      g = step.nesterov ? mul_add(v, constant<T>(step.momentum), g) : v;
    }
    store(weight + i, mul_add(g, constant<T>(-step.lr), w), n - i);
  }
}

template <class T>
TARN_KERNEL void adam(const core::AdamStep& given, T* weight, const T* grad, T* mean, T* square, Index n) {
  const core::AdamStep step = given;
  const Vec<T> rate = constant<T>(step.lr / (1 - std::pow(step.beta1, step.number)));
  const Vec<T> unbias = constant<T>(1 / std::sqrt(1 - std::pow(step.beta2, step.number)));
  for (Index i = 0; i < n; i += lanes<T>) {
    Vec<T> w = load(weight + i, n - i);
    Vec<T> g = load(grad + i, n - i);
    if (step.decoupled) {
      w *= constant<T>(1 - step.lr * step.weight_decay);
    } else if (step.weight_decay != 0) {
      g = mul_add(w, constant<T>(step.weight_decay), g);
    }
    const Vec<T> m = mul_add(load(mean + i, n - i), constant<T>(step.beta1), g * constant<T>(1 - step.beta1));
    const Vec<T> s = mul_add(load(square + i, n - i), constant<T>(step.beta2), g * constant<T>(1 - step.beta2) * g);
    store(mean + i, m, n - i);
    store(square + i, s, n - i);
    store(weight + i, w - divide(rate * m, mul_add(square_root(s), unbias, constant<T>(step.eps))), n - i);
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
