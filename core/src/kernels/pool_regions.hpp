// Fractional max pooling of channels-last data. Each channel has a window of its own, so taps are gathered.
#pragma once

#include "reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// The output pixel `o`, for the vector of channels that starts at c. Lanes past the end read position 0.
template <class T>
MaxWithIndex<T> reduce_region(const Regions<T>& job, const Triple& o, Index c) {
  Cells<T> first[3];
  Cells<T> last[3];
  repeat<3>([&](auto a) {
    first[a] = load(job.first[a] + o[a] * job.channels + c, job.channels - c);
    last[a] = load(job.last[a] + o[a] * job.channels + c, job.channels - c);
  });
  // A short window repeats its last tap, which changes no winner.
  const auto next = [&](std::size_t a, Cells<T> tap) {
    return xsimd::min(tap + cells<T>(job.plane_pitch[a]), last[a]);
  };
  MaxWithIndex<T> reducer;
  reducer.start(first[0] + first[1] + first[2]);
  Cells<T> d = first[0];
  for (Index i = 0; i < job.taps[0]; ++i, d = next(0, d)) {
    Cells<T> h = first[1];
    for (Index j = 0; j < job.taps[1]; ++j, h = next(1, h)) {
      Cells<T> w = first[2];
      for (Index k = 0; k < job.taps[2]; ++k, w = next(2, w)) {
        const Cells<T> position = d + h + w;
        reducer.add(gather(job.x + c, position * cells<T>(job.channels) + lane_numbers<Cell<T>>()), position);
      }
    }
  }
  return reducer;
}

template <class T>
TARN_KERNEL void pool_regions(const Regions<T>& given) {
  const Regions<T> job = given;  // A copy that stores cannot alias.
  Index out = 0;
  for (Index d = 0; d < job.size[0]; ++d) {
    for (Index h = 0; h < job.size[1]; ++h) {
      for (Index w = 0; w < job.size[2]; ++w, out += job.channels) {
        for (Index c = 0; c < job.channels; c += lanes<T>) {
          const MaxWithIndex<T> reducer = reduce_region(job, {d, h, w}, c);
          store(job.y + out + c, reducer.best, job.channels - c);
          store_winners(job.winners, out + c, reducer.winner, job.channels - c);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
