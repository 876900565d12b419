// The steps of SGD and Adam, each in one pass.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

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
