// Fractional max pooling of channels-last data. Each channel has a window of its own.
#pragma once

#include "fast/pool/kernels/reducers.hpp"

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

// The channels' windows mostly lie a pixel apart at most. Loading all that any of them covers, and masking, is then
// quicker than gathering. The vector must lie in one pixel, whose place among the outputs is `output`.
template <class T>
MaxWithIndex<T> reduce_hull(const Regions<T>& job, const Triple& entries, Index c, const Triple& output) {
  const auto each_tap = [&](std::size_t a, auto body) {
    const Positions<T> first = load(job.first[a] + entries[a]);
    const Positions<T> last = load(job.last[a] + entries[a]);
    const auto [start, count] = job.hulls[a][output[a]];
    for (Index i = 0, offset = start * job.plane_pitch[a]; i < count; ++i, offset += job.plane_pitch[a])
      body(offset, (first > splat<T>(offset)) | (splat<T>(offset) > last));
  };
  MaxWithIndex<T> reducer;
  reducer.start(load(job.first[0] + entries[0]) + load(job.first[1] + entries[1]) + load(job.first[2] + entries[2]));
  each_tap(0, [&](Index d, auto off_depth) {
    each_tap(1, [&](Index h, auto off_row) {
      each_tap(2, [&](Index w, auto off_column) {
        const Vec<T> value = load(job.x + (d + h + w) * job.channels + c);
        reducer.add(select(mask_as<T>(off_depth | off_row | off_column), Vec<T>(reducer.neutral), value),
                    splat<T>(d + h + w));
      });
    });
  });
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
      for (Index at = 0, c = 0, w = 0; at < width; at += lanes<T>) {
        const Triple entries{d * pitch + c, h * pitch + c, at};
        const MaxWithIndex<T> reducer =
            job.hulls[0] != nullptr ? reduce_hull(job, entries, c, {d, h, w}) : reduce_region(job, entries, c);
        store(job.y + out + at, reducer.best, width - at);
        store_argmax(job.argmax, out + at, reducer.winner, width - at);
        if ((c += turn) >= job.channels) c -= job.channels;
        w += c == 0 ? 1 : 0;
      }
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
