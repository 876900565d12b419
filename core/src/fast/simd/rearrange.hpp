// Loads and stores whose lanes do not lie side by side in memory.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

/// base[offsets[i]] in lane i.
template <class T, class Int>
Vec<T> gather(const T* base, const Int* offsets) {
  return [&]<Index... I>(std::integer_sequence<Index, I...>) { return from_bits<T>(Native<T>{base[offsets[I]]...}); }
  (std::make_integer_sequence<Index, lanes<T>>{});
}

template <class T>
Vec<T> gather(const T* base, Vec<Position<T>> offsets) {
#if defined(TARN_AVX512)
  if constexpr (sizeof(T) == 4) return _mm512_i32gather_ps(offsets, base, 4);
#elif defined(TARN_AVX2)
  if constexpr (sizeof(T) == 4) return _mm256_i32gather_ps(base, offsets, 4);
#endif
  Position<T> at[lanes<T>];
  store(at, offsets);
  return gather(base, +at);
}

/// `gather` for offsets that are less than a vector's length.
template <class T>
Vec<T> pick(const T* base, Vec<Position<T>> offsets) {
#if defined(TARN_AVX512)
  if constexpr (sizeof(T) == 4) return _mm512_permutexvar_ps(offsets, load(base));
#elif defined(TARN_AVX2)
  if constexpr (sizeof(T) == 4) {
    __m256 values = load(base);
    TARN_KEEP_IN_REGISTER(values);  // On AMD the permute is twice as slow if it does the load itself.
    return _mm256_permutevar8x32_ps(values, offsets);
  }
#elif defined(TARN_NEON)
  if constexpr (sizeof(T) == 4) {
    return from_bits<T>(
        vqtbl1q_u8(vreinterpretq_u8_f32(load(base)), vreinterpretq_u8_s32(offsets * 0x04040404 + 0x03020100)));
  }
#endif
  return gather(base, offsets);
}

/// Four floats from base + offsets[0], then four from base + offsets[4], and so on.
inline Vec<float> load_quads(const float* base, const Index* offsets) {
#if defined(TARN_AVX512) || defined(TARN_AVX2)
  const auto pair = [&](int i) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(base + offsets[i])),
                                _mm_loadu_ps(base + offsets[i + 4]), 1);
  };
#endif
#if defined(TARN_AVX512)
  return _mm512_insertf32x8(_mm512_castps256_ps512(pair(0)), pair(8), 1);
#elif defined(TARN_AVX2)
  return pair(0);
#else
  return load(base + *offsets);
#endif
}

template <Index Half>
constexpr Index interleaved(Index lane) {
  return Half * lanes<float> / 2 + lane / 2 + lane % 2 * lanes<float>;
}

/// Stores the first n lanes as 64-bit integers. They must not be negative.
inline void store_widened(Index* p, Vec<std::int32_t> v, Index n) {
  const Vec<std::int32_t> zero(0);
  store(p, from_bits<Index>(shuffle<interleaved<0>>(v, zero).data), n);
  if (n > lanes<Index>)
    store(p + lanes<Index>, from_bits<Index>(shuffle<interleaved<1>>(v, zero).data), n - lanes<Index>);
}

template <Index First>
constexpr Index every_other(Index lane) {
  return 2 * lane + First;
}

/// Two vectors' worth of floats, split into those at even and at odd places.
inline void load_pairs(const float* p, Vec<float>& even, Vec<float>& odd) {
#if defined(TARN_AVX2)  // Shuffles across the halves of a register are slow, so the loads do that part.
  constexpr Index offsets[]{0, 0, 0, 0, 8};
  const __m256 low = load_quads(p, offsets);
  const __m256 high = load_quads(p + 4, offsets);
  even = _mm256_shuffle_ps(low, high, 0x88);
  odd = _mm256_shuffle_ps(low, high, 0xDD);
#else
  even = shuffle<every_other<0>>(load(p), load(p + lanes<float>));
  odd = shuffle<every_other<1>>(load(p), load(p + lanes<float>));
#endif
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
