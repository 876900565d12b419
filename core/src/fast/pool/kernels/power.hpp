// The elementwise steps of LP pooling.
#pragma once

#include <bit>
#include <numbers>

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// v^p as 2^(p log2 v), from two Taylor series. It is NaN unless v is a normal number, which makes it quicker
// than xsimd's exp and log. 0 gives `at_zero`.
inline Vec<float> quick_power(Vec<float> v, Vec<float> p, Vec<float> at_zero) {
  using V = Vec<float>;
  constexpr auto ln2 = std::numbers::ln2_v<float>;
  // v = 2^e * m, with m between sqrt(1/2) and sqrt(2).
  const Vec<int> bits = from_bits<int>(v.data);
  const Vec<int> e = (bits - std::bit_cast<int>(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const V m = from_bits<float>((bits - (e << 23)).data);
  const V t = divide(m - 1, m + 1);
  const auto pair = [](V x, float constant, float slope) {
    return mul_add(x, V(slope), V(constant));
  };  // Pairs shorten the chain.
  const V t2 = t * t;
  const V series = mul_add(t2 * t2, pair(t2, 2 / ln2 / 5, 2 / ln2 / 7), pair(t2, 2 / ln2, 2 / ln2 / 3));

  // p * (e + log2 m) = n + f, with n whole. Adding `shift` rounds, and leaves n + 127 in the low bits.
  const V whole = from_bits<float>(TARN_CONVERT_LANES(to_native(e), Native<float>));
  const V part = p * t * series;
  const V shift(0x1.8p23F + 127);
  const V sum = mul_add(p, whole, part);
  const V rounded = -max_or_second(-max_or_second(sum, V(-127)), V(-128)) + shift;
  const V f = max_or_second(mul_add(p, whole, shift - rounded) + part, V(-1)) * ln2;
  const V f2 = f * f;
  const V high = mul_add(f2, V(1.0F / 720), pair(f, 1.0F / 24, 1.0F / 120));
  const V low = mul_add(f2, pair(f, 1.0F / 2, 1.0F / 6), f + 1);
  const V result = mul_add(f2 * f2, high, low) * from_bits<float>((from_bits<int>(rounded.data) << 23).data);
  const Mask<float> normal = (v >= std::numeric_limits<float>::min()) & (v < infinity<float>);
  return select(normal, result, select(v == V(0), at_zero, V(not_a_number<float>)));
}

// Calls body(f) where f(v) is v^exponent for v >= 0, by the cheapest means.
template <class T, class Body>
void with_power(double exponent, Body body) {
  using V = Vec<T>;
  const double size = std::abs(exponent);
  if (exponent == 0.5) return body([](V v) { return square_root(v); });
  if (exponent == -1) return body([](V v) { return divide(V(1), v); });
  if (size > 8 || size != std::trunc(size)) {
    return body([p = V(static_cast<T>(exponent)), at_zero = V(exponent > 0 ? 0 : infinity<T>)](V v) {
      if constexpr (sizeof(T) == 4) return quick_power(v, p, at_zero);
      return xsimd::exp(xsimd::log(v) * p);
    });
  }
  body([count = static_cast<int>(size), invert = exponent < 0](V v) {
    V product(1);
    for (int i = 0; i < count; ++i) product *= v;
    return invert ? divide(V(1), product) : product;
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
    for_vectors<T>(n, [&](Index i, Index count) {
      const V result = f(load(a + i, count), i);
      wrote_nan = wrote_nan | xsimd::isnan(result);
      store(out + i, result, count);
    });
  };

  if (std::isinf(p)) {  // The least |x| is minus the greatest -|x|.
    const V direction(step == PowerStep::term && p < 0 ? T(-1) : T(1));
    apply([&](V v, Index) { return xsimd::abs(v) * direction; });
    return false;
  }
  if (p == 2 && step == PowerStep::term) {
    for_vectors<T>(n, [=](Index i, Index count) {
      prefetch_ahead(a + i);
      const V x = load(a + i);
      store(out + i, max_or_second(only_where(xsimd::abs(x) > zero, V(Limits::min())), x * x), count);
    });
    return false;
  }
  if (p == 2 && step == PowerStep::inner_grad) {
    apply([&](V sum, Index i) {
      prefetch_ahead(b + i);
      return sum * load(b + i);
    });
    return xsimd::any(wrote_nan);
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
          const V y = load(b + i);
          return select(y == zero, zero, grad * within(raise(xsimd::abs(y)), 1 / bound, bound));
        });
      case PowerStep::inner_grad:
        return apply([&](V sum, Index i) {
          const V x = load(b + i);
          const V slope = within(raise(xsimd::abs(x)), 0, Limits::max()) | (x & (sign_bit ^ V(T(-0.0))));
          return sum * select(x == zero, zero, slope);
        });
    }
  });
  return xsimd::any(wrote_nan);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
