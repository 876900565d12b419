// Ways to fetch the taps of a vector of windows that lie along a row. Each calls use(t, vector) for `width` taps from
// `tap` on, where lane i of the vector is tap[offsets[i] + t].
#pragma once

#include "fast/pool/kernels/reducers.hpp"
#include "fast/simd/transpose.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// The offsets are 0, 1, 2, ..., as at stride 1.
template <int Width>
struct Adjacent {
  static constexpr Spacing spacing = Spacing::adjacent;
  static constexpr int width = Width;
  explicit Adjacent(const Position<float>*) {}
  void operator()(const float* tap, auto use) const {
    repeat<Width>([&](int t) { use(t, load(tap + t)); });
  }
};

// The offsets are 0, 2, 4, ..., as at stride 2.
struct Alternate {
  static constexpr Spacing spacing = Spacing::alternate;
  static constexpr int width = 2;
  explicit Alternate(const Position<float>*) {}
  void operator()(const float* tap, auto use) const {
    Vec<float> even;
    Vec<float> odd;
    load_pairs(tap, even, odd);
    use(0, even);
    use(1, odd);
  }
};

// The offsets are less than a vector's length, as in backward passes.
template <int Width>
struct Permuted {
  static constexpr Spacing spacing = Spacing::in_one_vector;
  static constexpr int width = Width;
  explicit Permuted(const Position<float>* first) : offsets(load(first)) {}
  void operator()(const float* tap, auto use) const {
    repeat<Width>([&](int t) { use(t, pick(tap + t, offsets)); });
  }
  Positions<float> offsets;
};

#if defined(TARN_AVX512)
// One instruction picks from two vectors here, and each pair of them serves two taps.
template <int Width>
struct PermutedPair {
  static constexpr Spacing spacing = Spacing::in_two_vectors;
  static constexpr int width = Width;
  explicit PermutedPair(const Position<float>* first) : offsets(load(first)) {}
  void operator()(const float* tap, auto use) const {
    repeat<Width>([&](int t) {
      const float* pair = tap + t / 2 * 2;
      use(t, Vec<float>(_mm512_permutex2var_ps(load(pair), offsets + t % 2, load(pair + lanes<float>))));
    });
  }
  Positions<float> offsets;
};
#endif

// Any offsets. Loading four floats for each lane and transposing them costs less than gathering two.
template <class T, int Width>
struct Gathered {
  static constexpr Spacing spacing = Spacing::any;
  static constexpr int width = Width;
  explicit Gathered(const Position<T>* first) {
    repeat<lanes<T>>([&](int i) { offsets[i] = first[i]; });
  }
  void operator()(const T* tap, auto use) const {
    if constexpr (Width == 1) {
      use(0, gather(tap, +offsets));
    } else {
      Vec<T> quads[4];
      repeat<4>([&](int i) { quads[i] = load_quads(tap, offsets + i); });
      transpose_square<T, 4>(quads);
      repeat<Width>([&](int t) { use(t, quads[t]); });
    }
  }
  Index offsets[lanes<T>];
};

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
