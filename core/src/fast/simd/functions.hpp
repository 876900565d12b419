// The transcendental functions of a vector.
#pragma once

#include <bit>
#include <numbers>

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// The library's own, for float64 and wherever it is quick enough. They are large, so there is one copy of each.
#define TARN_FROM_LIBRARY(name, function) \
  template <class V>                      \
  TARN_KERNEL V name(V x) {               \
    return math::function(x);             \
  }
TARN_FROM_LIBRARY(exponential, exp)
TARN_FROM_LIBRARY(exponential_less_one, expm1)
TARN_FROM_LIBRARY(logarithm, log)
TARN_FROM_LIBRARY(logarithm_of_one_plus, log1p)
TARN_FROM_LIBRARY(sine, sin)
TARN_FROM_LIBRARY(cosine, cos)
TARN_FROM_LIBRARY(hyperbolic_tangent, tanh)
TARN_FROM_LIBRARY(error_function, erf)

// Activations spend their time in the float32 functions below. Each polynomial is a minimax fit on the range named.
using Floats = Vec<float>;

/// first + x * (second + x * ...), in pairs so that the chain of dependent steps is short.
template <class... Rest>
Floats polynomial(Floats x, float first, float second, Rest... rest) {
  const Floats low = mul_add(x, Floats(second), Floats(first));
  if constexpr (sizeof...(rest) == 0) {
    return low;
  } else if constexpr (sizeof...(rest) == 1) {
    return mul_add(x * x, Floats(rest...), low);
  } else {
    return mul_add(x * x, polynomial(x, rest...), low);
  }
}

/// x within two bounds, or NaN if it is.
inline Floats bounded(Floats x, float low, float high) {
  return select(x > high, Floats(high), max_or_second(Floats(low), x));
}

/// exp(x) as 2 * half * (1 + rest), where `half` is a power of two. Halving lets it reach the largest float.
struct Exponential {
  // Adding this rounds to a whole number n, and leaves the exponent of 2^n / 2 in the low bits.
  static constexpr float rounder = 0x1.8p23F + 126;

  /// 2^n * exp(r), for n from -126, which gives 0, to 128, and |r| <= ln(2) / 2.
  Exponential(Floats n_plus_rounder, Floats r)
      : half(from_bits<float>((from_bits<int>(n_plus_rounder.data) << 23).data)),
        rest(mul_add(r * r, polynomial(r, 0.499999982F, 0.166665435F, 0.0416672004F, 0.00836653815F, 0.00138825181F),
                     r)) {}

  static Exponential of(Floats unbounded) {
    constexpr float ln2_high = 0x1.62ep-1F;  // So short that n times it is exact.
    constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
    const Floats x = bounded(unbounded, -87.4F, 89);
    const Floats rounded = mul_add(x, Floats(std::numbers::log2e_v<float>), Floats(rounder));
    const Floats n = rounded - rounder;
    return {rounded, mul_add(n, Floats(-ln2_low), mul_add(n, Floats(-ln2_high), x))};
  }

  Floats value() const { return 2 * mul_add(half, rest, half); }
  Floats less_one() const { return 2 * mul_add(half, rest, half - 0.5F); }

  Floats half, rest;
};

inline Floats exponential(Floats x) {
  const Floats y = Exponential::of(x).value();
  const auto is_tiny = x < Floats(-86);
  if (!xsimd::any(is_tiny)) [[likely]]
    return y;
  // Subnormal numbers are slow, so they are made only where the result is one, and not for a mask's -1e9.
  const auto is_subnormal = is_tiny & (x > Floats(-104));
  constexpr float exp_of_minus_32 = 1.26641655e-14F;
  return select(is_subnormal, Exponential::of(select(is_subnormal, x + 32, Floats(0))).value() * exp_of_minus_32, y);
}
inline Floats exponential_less_one(Floats x) { return Exponential::of(x).less_one(); }

inline Floats hyperbolic_tangent(Floats x) {
  const Floats e = exponential_less_one(2 * bounded(x, -20, 20));
  return divide(e, e + 2);
}

/// 1 - erf(x) is exp(-x * q(x)), where q is smooth on [0, 4.2]. Beyond that, erf rounds to 1.
inline Floats error_function(Floats x) {
  const Floats size = bounded(xsimd::abs(x), 0, 4.2F);
  const Floats q = polynomial(size, -1.12837921F, -0.636616497F, -0.102814411F, 0.019321717F, -0.000205717445F,
                              -0.00125174565F, 0.000381000302F, -4.07078803e-05F);
  return xsimd::abs(exponential_less_one(size * q)) | (x & Floats(-0.0F));
}

/// x^y for a positive normal x, as 2^(y log2 x). That exponent is worked out in float64, since any error in it grows.
inline Floats positive_power(Floats x, Floats y) {
  using Wide = Native<double, lanes<float>>;
  const auto widened = [](auto v) { return TARN_CONVERT_LANES(to_native(v), Wide); };
  // x = 2^e * m, with m between sqrt(1/2) and sqrt(2), and ln(m) = 2 * (t + t^3 / 3 + t^5 / 5 + ...).
  const Vec<int> bits = from_bits<int>(x.data);
  const Vec<int> e = (bits - std::bit_cast<int>(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const Floats m = from_bits<float>((bits - (e << 23)).data);
  const Floats t = divide(m - 1, m + 1);
  const Floats tail = t * (t * t) * polynomial(t * t, 1.0F / 3, 1.0F / 5, 1.0F / 7, 1.0F / 9, 1.0F / 11);
  const Wide half_log = (widened(m) - 1) / (widened(m) + 1) + widened(tail);
  const Wide z = widened(y) * (2 * std::numbers::log2e) * half_log + widened(y) * widened(e);

  const Floats size = from_bits<float>(TARN_CONVERT_LANES(z, Native<float>));
  const Wide fraction = z - ((z + 0x1.8p52) - 0x1.8p52);
  const Floats r = from_bits<float>(TARN_CONVERT_LANES(fraction * std::numbers::ln2, Native<float>));
  const Floats n = from_bits<float>(TARN_CONVERT_LANES(z - fraction, Native<float>));
  const Floats power = Exponential(n + Exponential::rounder, r).value();
  return select(size < -126.0F, Floats(0), select(size > 128.25F, Floats(infinity<float>), power));
}

/// The C library's x^y, lane by lane.
template <class T>
TARN_KERNEL Vec<T> power_by_lane(Vec<T> x, Vec<T> y) {
  T bases[lanes<T>], exponents[lanes<T>];
  store(bases, x);
  store(exponents, y);
  for (Index i = 0; i < lanes<T>; ++i) bases[i] = std::pow(bases[i], exponents[i]);
  return load(bases);
}

/// x^y, with the C library's special cases.
template <class T>
TARN_KERNEL Vec<T> power(Vec<T> x, Vec<T> y) {
  if constexpr (sizeof(T) == 4) {
    using V = Vec<T>;
    const V size = xsimd::abs(x);
    V result = positive_power(size, y);
    const Mask<T> is_usual = (xsimd::abs(y) < infinity<T>)&(size < infinity<T>);
    const Mask<T> is_normal = is_usual & (size >= std::numeric_limits<T>::min());
    if (xsimd::all(is_normal & (x > V(0)))) [[likely]]
      return result;
    const Mask<T> is_zero = is_usual & (x == V(0));
    result = select(is_zero, select(y > V(0), V(0), select(y < V(0), V(infinity<T>), V(1))), result);
    const Mask<T> is_whole = xsimd::floor(y) == y;
    const Mask<T> is_odd = is_whole & (xsimd::floor(y * 0.5F) < y * 0.5F);
    result = select(is_odd, result | (x & V(-0.0F)), select(is_whole | (x >= V(0)), result, V(not_a_number<T>)));
    return xsimd::all(is_normal | is_zero) ? result : select(is_normal | is_zero, result, power_by_lane<T>(x, y));
  }
  return power_by_lane<T>(x, y);
}

/// The same for one exponent, of which the common ones take a step or two.
template <class T>
Vec<T> power_of_number(Vec<T> x, double y) {
  if (y == 2) return x * x;
  if (y == 1) return x;
  if (y == 3) return x * x * x;
  if (y == 0.5) return square_root(x);
  if (y == -0.5) return divide(Vec<T>(1), square_root(x));
  if (y == -1) return divide(Vec<T>(1), x);
  if (y == -2) return divide(Vec<T>(1), x * x);
  if (y == 0) return Vec<T>(1);
  return power<T>(x, Vec<T>(static_cast<T>(y)));
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
