// Arithmetic on two contiguous rows.
#pragma once

#include "kernels/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

using core::Binary;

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
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
