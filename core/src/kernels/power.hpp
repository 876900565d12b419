// The elementwise steps of LP pooling.
#pragma once

#include "simd.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Calls body(f) where f(v) is v^exponent for v > 0, by the cheapest means.
template <class T, class Body>
void with_power(double exponent, Body body) {
  using V = Vec<T>;
  const double size = std::abs(exponent);
  if (exponent == 0.5) return body([](V v) { return xsimd::sqrt(v); });
  if (exponent == 2) return body([](V v) { return v * v; });
  if (size > 8 || size != std::trunc(size)) {
    return body([factor = V(static_cast<T>(exponent))](V v) { return xsimd::exp(xsimd::log(v) * factor); });
  }
  body([count = static_cast<int>(size), invert = exponent < 0](V v) {
    V product(1);
    for (int i = 0; i < count; ++i) product *= v;
    return invert ? V(1) / product : product;
  });
}

template <class T>
TARN_KERNEL bool power_step(PowerStep step, const core::Power& power, const T* a, const T* b, T* out, Index n) {
  using V = Vec<T>;
  using Limits = std::numeric_limits<T>;
  const double p = power.p;
  const V zero(0);
  const V sign_bit(power.keeps_sign() ? T(-0.0) : T(0));
  const auto within = [](V v, T least, T most) { return select((v >= least) & (v <= most), v, V(not_a_number<T>)); };
  Mask<T> wrote_nan(false);
  const auto apply = [&](auto f) {
    for (Index i = 0; i < n; i += lanes<T>) {
      const V result = f(load(a + i, n - i), i);
      wrote_nan = wrote_nan | xsimd::isnan(result);
      store(out + i, result, n - i);
    }
  };

  if (std::isinf(p)) {  // The least |x| is minus the greatest -|x|.
    const V direction(step == PowerStep::term && p < 0 ? T(-1) : T(1));
    apply([&](V v, Index) { return xsimd::abs(v) * direction; });
    return false;
  }
  const double exponents[] = {p, 1 / p, 1 - p, p - 1};
  with_power<T>(exponents[static_cast<int>(step)], [&](auto raise) {
    switch (step) {
      case PowerStep::term:
        // A term that underflows becomes the least normal number, so a sum is 0 only if it truly is.
        return apply([&](V x, Index) {
          const V size = xsimd::abs(x);
          const V term = raise(size);
          return select(term < Limits::min(), only_where(size > zero, V(Limits::min())), term | (x & sign_bit));
        });
      case PowerStep::root:
        return apply([&, at_zero = V(p > 0 ? T(0) : not_a_number<T>)](V sum, Index) {
          const V size = within(xsimd::abs(sum), Limits::min() / Limits::epsilon() / Limits::epsilon(), Limits::max());
          return select(sum == zero, at_zero, within(raise(size), Limits::min(), Limits::max()) | (sum & sign_bit));
        });
      case PowerStep::outer_grad:
        return apply([&, bound = std::sqrt(Limits::max())](V grad, Index i) {
          const V y = load(b + i, n - i);
          return select(y == zero, zero, grad * within(raise(xsimd::abs(y)), 1 / bound, bound));
        });
      case PowerStep::inner_grad:
        return apply([&, at_zero = V(p == 1 && power.keeps_sign() ? T(1) : T(0))](V sum, Index i) {
          const V x = load(b + i, n - i);
          const V slope = within(raise(xsimd::abs(x)), 0, Limits::max()) | (x & (sign_bit ^ V(T(-0.0))));
          return sum * select(x == zero, at_zero, slope);
        });
    }
  });
  return xsimd::any(wrote_nan);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
