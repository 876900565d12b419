// The vector type of the level being compiled, and the few operations that xsimd lacks or spells differently between
// versions. Everything is private to the including file: were a function built for AVX shared by the linker, it would
// crash older CPUs. For the same reason kernels are marked TARN_KERNEL, which inlines all that they call.
#pragma once

#include <tarn/core/compiler.hpp>

#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "fast/table.hpp"

#ifdef TARN_SANITIZED  // A flattened kernel with a sanitizer's checks takes many minutes to compile.
#define TARN_KERNEL TARN_NOINLINE
#else
#define TARN_KERNEL TARN_INLINE_ALL_CALLS TARN_NOINLINE
#endif

// A long formula is one chain of dependent steps, which leaves the processor idle unless the steps of several vectors
// alternate. GCC arranges them so only when it is asked to.
#ifdef TARN_SANITIZED
#define TARN_INTERLEAVED
#else
#define TARN_INTERLEAVED TARN_SCHEDULE_EARLY
#endif

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T>
constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

/// Calls body(0), ..., body(N - 1) with no loop, so that small arrays of vectors stay in registers.
template <int N, class Body>
void repeat(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>) { (body(std::integral_constant<int, I>{}), ...); }
  (std::make_integer_sequence<int, N>{});
}

/// Calls body.operator()<n>(), for n from 1 to Most.
template <int Most, class Body>
void with_constant(Index n, Body body) {
  repeat<Most>([&](auto i) {
    if (n == i + 1) body.template operator()<i + 1>();
  });
}

using Arch = TARN_ARCH;
template <class T>
using Vec = xsimd::batch<T, Arch>;
template <class T>
using Mask = xsimd::batch_bool<T, Arch>;
template <class T>
constexpr Index lanes = TARN_VECTOR_BYTES / sizeof(T);
inline constexpr int registers = TARN_REGISTERS;
// x86 processors without AVX2 are rare, so their kernels are kept small rather than unrolled.
#ifdef TARN_SSE2
inline constexpr bool is_common_level = false;
#else
inline constexpr bool is_common_level = true;
#endif
namespace math = xsimd;
using xsimd::any, xsimd::select;

// The compiler's own vector type.
template <class T, Index N = lanes<T>>
struct NativeOf {
  using Type TARN_VECTOR_OF(N * sizeof(T)) = T;
};
template <class T, Index N = lanes<T>>
using Native = typename NativeOf<T, N>::Type;

template <class T>
Native<T> to_native(Vec<T> v) {
  return TARN_BIT_CAST(Native<T>, v.data);
}
/// The vector of T that has the same bits as a register.
template <class T, class Register>
Vec<T> from_bits(Register bits) {
  return TARN_BIT_CAST(typename Vec<T>::register_type, bits);
}
template <class To, class From>
Mask<To> mask_as(Mask<From> mask) {
  return TARN_BIT_CAST(typename Mask<To>::register_type, mask.data);
}

/// 0, 1, 2, ...
template <class T>
Vec<T> lane_numbers() {
  return [&]<Index... I>(std::integer_sequence<Index, I...>) { return from_bits<T>(Native<T>{I...}); }
  (std::make_integer_sequence<Index, lanes<T>>{});
}

/// A whole vector. It may run past the end of an array, into the spare bytes of its block.
template <class T>
Vec<T> load(const T* p) {
  return Vec<T>::load_unaligned(p);
}

/// The first n lanes, and zeros.
template <class T>
Vec<T> load(const T* p, Index n) {
  if (n >= lanes<T>) [[likely]]
    return load(p);
#if defined(TARN_AVX512)
  return from_bits<T>(_mm512_maskz_loadu_epi32(static_cast<__mmask16>((1U << (n * Index{sizeof(T) / 4})) - 1), p));
#elif defined(TARN_AVX2)
  const auto wanted = lane_numbers<int>() < static_cast<int>(n * Index{sizeof(T) / 4});
  return from_bits<T>(_mm256_maskload_epi32(reinterpret_cast<const int*>(p), wanted));
#else
  Native<T> v{};
  repeat<lanes<T> - 1>([&](int i) { v[i] = i < n ? p[i] : 0; });
  return from_bits<T>(v);
#endif
}

// Stores the first n < N lanes as a half, a quarter and so on. AVX2's masked store is slower on AMD.
template <Index N, class T>
void store_pieces(T* p, const T* values, Index n) {
  if constexpr (N > 1) {
    const Index piece = n & (N / 2);
    if (piece != 0) std::memcpy(p, values, N / 2 * sizeof(T));
    store_pieces<N / 2>(p + piece, values + piece, n);
  }
}

template <class T>
void store(T* p, Vec<T> v) {
  v.store_unaligned(p);
}

/// Stores the first n lanes.
template <class T>
void store(T* p, Vec<T> v, Index n) {
  if (n >= lanes<T>) [[likely]]
    return store(p, v);
#if defined(TARN_AVX512)
  const auto wanted = static_cast<__mmask16>((1U << (n * Index{sizeof(T) / 4})) - 1);
  _mm512_mask_storeu_epi32(p, wanted, from_bits<int>(v.data));
#else
  T values[lanes<T>];
  store(values, v);
  store_pieces<lanes<T>>(p, values, n);
#endif
}

/// Where an element would be. Unlike a pointer, that need not lie in the array.
template <class T>
std::uintptr_t address_of(const T* array, Index at) {
  return reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(at) * sizeof(T);
}

/// Asks for a line to be brought to the second-level cache.
inline void prefetch_address(std::uintptr_t place) {
  TARN_PREFETCH(reinterpret_cast<const void*>(place), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

/// The same for so many vectors.
template <int Vectors, class T>
void prefetch(const T* array, Index at) {
  repeat<(Vectors * sizeof(Vec<T>) + 63) / 64>([&](auto i) { prefetch_address(address_of(array, at) + 64 * i); });
}

/// a * b + c, fused where the level can.
template <class T>
Vec<T> mul_add(Vec<T> a, Vec<T> b, Vec<T> c) {
#if defined(TARN_AVX512)  // xsimd 8 does not fuse here.
  if constexpr (sizeof(T) == 4)
    return _mm512_fmadd_ps(a, b, c);
  else
    return _mm512_fmadd_pd(a, b, c);
#else
  return xsimd::fma(a, b, c);
#endif
}

/// a > b ? a : b, so b if they are equal or either is NaN. Versions of xsimd::max differ in that.
template <class T>
Vec<T> max_or_second(Vec<T> a, Vec<T> b) {
#if defined(TARN_AVX512)
  if constexpr (sizeof(T) == 4)
    return _mm512_max_ps(a, b);
  else
    return _mm512_max_pd(a, b);
#elif defined(TARN_AVX2)
  if constexpr (sizeof(T) == 4)
    return _mm256_max_ps(a, b);
  else
    return _mm256_max_pd(a, b);
#else
  return select(a > b, a, b);
#endif
}

/// For a loop that runs through memory: asks for what lies a page on, where the processor would not look by itself.
inline void prefetch_ahead(const void* place) { TARN_PREFETCH(static_cast<const char*>(place) + 4096); }

/// Those lanes of the mask in which v is not NaN.
template <class T>
Mask<T> where_number(Mask<T> mask, Vec<T> v) {
#if defined(TARN_AVX512)  // One instruction, where the compiler would take the masks through integer registers.
  if constexpr (sizeof(T) == 4) return _mm512_mask_cmp_ps_mask(mask, v, v, _CMP_ORD_Q);
#endif
  return mask & (v == v);  // NOLINT(misc-redundant-expression)
}

/// v where the mask is set, and 0 elsewhere.
template <class T>
Vec<T> only_where(Mask<T> mask, Vec<T> v) {
  if constexpr (sizeof(mask) == sizeof(v))
    return v & from_bits<T>(mask.data);
  else
    return select(mask, v, Vec<T>(0));
}

/// Lane i is lane Pick(i) of a followed by b.
template <auto Pick, class T>
Vec<T> shuffle(Vec<T> a, Vec<T> b) {
  return [&]<Index... I>(std::integer_sequence<Index, I...>) {
    return from_bits<T>(TARN_SHUFFLE(Native<Position<T>>, to_native(a), to_native(b), Pick(I)...));
  }
  (std::make_integer_sequence<Index, lanes<T>>{});
}

template <Index Distance>
constexpr Index partner(Index lane) {
  return lane ^ Distance;
}

/// Merges all lanes into one number, halves first.
template <class T, class Merge, Index Distance = lanes<T> / 2>
T fold(Vec<T> v, Merge merge) {
  if constexpr (Distance == 0) {
    return to_native(v)[0];
  } else {
    return fold<T, Merge, Distance / 2>(merge(v, shuffle<partner<Distance>>(v, v)), merge);
  }
}

/// a / b and sqrt(v), correctly rounded. On NEON, xsimd's own for floats only refine an estimate.
template <class V>
V divide(V a, V b) {
#if defined(TARN_NEON)
  if constexpr (std::is_same_v<V, Vec<float>>) return vdivq_f32(a, b);
#endif
  return a / b;
}
template <class V>
V square_root(V v) {
#if defined(TARN_NEON)
  if constexpr (std::is_same_v<V, Vec<float>>) return vsqrtq_f32(v);
#endif
  return math::sqrt(v);
}

/// max(v, 0), with NaN kept.
template <class V>
V relu(V v) {
  return max_or_second(V(0), v);
}

/// The larger one, or NaN if either is.
template <class V>
V maximum(V a, V b) {
  return select(math::isnan(b), b, max_or_second(b, a));
}

/// The smaller one, or NaN if either is.
template <class V>
V minimum(V a, V b) {
  return select(math::isnan(b) || b < a, b, a);
}

/// The first n lanes of v, and `other` in the rest.
template <class T>
Vec<T> first_lanes(Vec<T> v, Index n, T other) {
  if (n >= lanes<T>) [[likely]]
    return v;
  return select(lane_numbers<T>() < static_cast<T>(n), v, Vec<T>(other));
}

/// The epilogue of the vector of outputs that starts at `column`.
template <class T>
struct VectorEpilogue {
  VectorEpilogue(const RawEpilogue<T>& epilogue, Index column)
      : scale(epilogue.scale != nullptr ? load(epilogue.scale + column) : Vec<T>(1)),
        shift(epilogue.shift != nullptr ? load(epilogue.shift + column) : Vec<T>(0)),
        least(epilogue.relu ? 0 : -infinity<T>) {}

  Vec<T> operator()(Vec<T> v) const { return max_or_second(least, mul_add(v, scale, shift)); }
  Vec<T> operator()(Vec<T> v, Vec<T> addend) const { return max_or_second(least, mul_add(v, scale, shift) + addend); }

  Vec<T> scale, shift, least;
};

/// Calls body(offset, lanes in use) for each vector of n elements. The loop over whole vectors is free of tests.
template <class T, class Body>
void for_vectors(Index n, Body body) {
  Index i = 0;
  for (; i + lanes<T> <= n; i += lanes<T>) body(i, lanes<T>);
  if (i < n) body(i, n - i);
}

/// Splits n columns into blocks of a few vectors, and calls body.operator()<vectors>(first column).
template <class T, class Body>
void for_column_blocks(Index n, Body body) {
  constexpr int most = is_common_level ? 4 : 2;
  for (Index first = 0; first < n; first += most * lanes<T>) {
    with_constant<most>(std::min<Index>(core::ceil_div(n - first, lanes<T>), most),
                        [&]<int U>() { body.template operator()<U>(first); });
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
