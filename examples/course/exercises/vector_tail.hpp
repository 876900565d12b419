// This adds up each channel over all pixels of a channels-last image, a vector of channels at a time. It leaves out the
// channels after the last whole vector. Mend that, without reading or writing past the ends of the arrays. The check
// sees a stray write, but a stray read goes unnoticed until the day it crashes, so that part is up to you.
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
  // Your turn.
}

}  // namespace vector_tail
