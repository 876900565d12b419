// Fractional max pooling of channels-last data. Each channel has a window of its own, so taps are gathered.
#pragma once

#include "kernels/pool/reducers.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A vector of a line's outputs, the first of which is in channel c. `entries` are its places in the tables.
template <class T>
MaxWithIndex<T> reduce_region(const Regions<T>& job, const Triple& entries, Index c) {
  Positions<T> first[3];
  Positions<T> last[3];
  repeat<3>([&](auto a) {
    first[a] = load(job.first[a] + entries[a]);
    last[a] = load(job.last[a] + entries[a]);
  });
  const Positions<T> channel = load(job.channel + c);
  // A short window repeats its last tap, which changes no winner.
  const auto next = [&](std::size_t a, Positions<T> tap) {
    return xsimd::min(tap + splat<T>(job.plane_pitch[a]), last[a]);
  };
  MaxWithIndex<T> reducer;
  reducer.start(first[0] + first[1] + first[2]);
  Positions<T> d = first[0];
  for (Index i = 0; i < job.taps[0]; ++i, d = next(0, d)) {
    Positions<T> h = first[1];
    for (Index j = 0; j < job.taps[1]; ++j, h = next(1, h)) {
      Positions<T> w = first[2];
      for (Index k = 0; k < job.taps[2]; ++k, w = next(2, w)) {
        const Positions<T> position = d + h + w;
        reducer.add(gather(job.x, position * splat<T>(job.channels) + channel), position);
      }
    }
  }
  return reducer;
}

template <class T>
TARN_KERNEL void pool_regions(const Regions<T>& given) {
  const Regions<T> job = given;  // A copy that stores cannot alias.
  const Index width = job.size[2] * job.channels;
  const Index pitch = job.channels + lanes<T>;
  const Index turn = lanes<T> % job.channels;
  for (Index d = 0, out = 0; d < job.size[0]; ++d) {
    for (Index h = 0; h < job.size[1]; ++h, out += width) {
      for (Index at = 0, c = 0; at < width; at += lanes<T>) {
        const MaxWithIndex<T> reducer = reduce_region(job, {d * pitch + c, h * pitch + c, at}, c);
        store(job.y + out + at, reducer.best, width - at);
        store_argmax(job.argmax, out + at, reducer.winner, width - at);
        if ((c += turn) >= job.channels) c -= job.channels;
      }
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
