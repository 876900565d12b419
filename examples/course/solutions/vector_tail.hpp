// A solution of ../exercises/vector_tail.hpp.
#pragma once

#include <tarn/tarn.hpp>

#include <xsimd/xsimd.hpp>

namespace vector_tail {

using Vector = xsimd::batch<float>;

inline void channel_sums(const float* image, std::size_t pixels, std::size_t channels, float* sums) {
  std::size_t c = 0;
  for (; c + Vector::size <= channels; c += Vector::size) {
    Vector sum(0);
    for (std::size_t p = 0; p < pixels; ++p) sum += Vector::load_unaligned(image + p * channels + c);
    sum.store_unaligned(sums + c);
  }
  for (; c < channels; ++c) {
    float sum = 0;
    for (std::size_t p = 0; p < pixels; ++p) sum += image[p * channels + c];
    sums[c] = sum;
  }
}

}  // namespace vector_tail
