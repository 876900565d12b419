// The transcendental functions of a vector.
#pragma once

#include <bit>
#include <numbers>

#include "kernels/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class V>
V exponential(V x) {
  return math::exp(x);
}
template <class V>
V exponential_less_one(V x) {
  return math::expm1(x);
}
template <class V>
V logarithm(V x) {
  return math::log(x);
}
template <class V>
V logarithm_of_one_plus(V x) {
  return math::log1p(x);
}
template <class V>
V sine(V x) {
  return math::sin(x);
}
template <class V>
V cosine(V x) {
  return math::cos(x);
}
template <class V>
V hyperbolic_tangent(V x) {
  return math::tanh(x);
}
template <class V>
V error_function(V x) {
  return math::erf(x);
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

#if TARN_VECTOR_BYTES > 0
/// x^y for a positive normal x, as 2^(y log2 x). It works in float64, so that a power that float32 can hold is exact.
inline Vec<float> positive_power(Vec<float> x, Vec<float> y) {
  using Wide = Native<double, lanes<float>>;
  using WideBits = Native<std::uint64_t, lanes<float>>;
  constexpr double ln2 = std::numbers::ln2;
  // x = 2^e * m, with m between sqrt(1/2) and sqrt(2).
  const Vec<int> bits = from_bits<int>(x.data);
  const Vec<int> e = (bits - std::bit_cast<int>(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const Wide m = __builtin_convertvector(to_native(from_bits<float>((bits - (e << 23)).data)), Wide);
  const Wide t = (m - 1) / (m + 1);
  const Wide t2 = t * t;
  const Wide t4 = t2 * t2;
  const Wide series = (1 + t2 * (1.0 / 3)) + t4 * ((1.0 / 5 + t2 * (1.0 / 7)) + t4 * (1.0 / 9 + t2 * (1.0 / 11)));
  const Wide z = __builtin_convertvector(to_native(y), Wide) *
                 (__builtin_convertvector(to_native(e), Wide) + t * series * (2 / ln2));

  // z = n + f / ln 2, with n whole. Adding `shift` rounds, and leaves the exponent of 2^n in the low bits.
  constexpr double shift = 0x1.8p52 + 1023;
  const Wide rounded = z + shift;
  const Wide f = (z - (rounded - shift)) * ln2;
  const Wide f2 = f * f;
  const Wide high = (1.0 / 24 + f * (1.0 / 120)) + f2 * ((1.0 / 720 + f * (1.0 / 5040)) + f2 * (1.0 / 40320));
  const Wide fraction = (1 + f) + f2 * ((1.0 / 2 + f * (1.0 / 6)) + f2 * high);
  const Wide power = fraction * __builtin_bit_cast(Wide, __builtin_bit_cast(WideBits, rounded) << 52U);
  const Vec<float> size = from_bits<float>(__builtin_convertvector(z, Native<float>));
  const Vec<float> result = from_bits<float>(__builtin_convertvector(power, Native<float>));
  return select(size < -200.0F, Vec<float>(0), select(size > 200.0F, Vec<float>(infinity<float>), result));
}
#endif

/// x^y, with the C library's special cases.
template <class T>
TARN_KERNEL Vec<T> power(Vec<T> x, Vec<T> y) {
#if TARN_VECTOR_BYTES > 0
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
#endif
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
