// Fractional max pooling. Each lane has a window of its own, so taps are gathered.
#pragma once

#include "pool_tile.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T, bool Planar>
TARN_KERNEL void pool_regions_in(const Regions<T>& given) {
  using Cells = Vec<Cell<T>>;
  const Regions<T> job = given;  // A copy that stores cannot alias.
  const Index channels = job.channels;
  const Index run = Planar ? job.size[2] : channels;  // What the lanes lie along.

  Index out = 0;
  for (Index d = 0; d < job.size[0]; ++d) {
    for (Index h = 0; h < job.size[1]; ++h) {
      for (Index w = 0; w < (Planar ? 1 : job.size[2]); ++w, out += run) {
        for (Index lane = 0; lane < run; lane += lanes<T>) {
          // Lanes past the end read position 0.
          const Index n = run - lane;
          const auto bounds = [&](const std::array<const Cell<T>*, 3>& table) -> std::array<Cells, 3> {
            if constexpr (Planar) return {Cells(table[0][d]), Cells(table[1][h]), load(table[2] + lane, n)};
            return {load(table[0] + d * channels + lane, n), load(table[1] + h * channels + lane, n),
                    load(table[2] + w * channels + lane, n)};
          };
          const std::array<Cells, 3> first = bounds(job.first);
          const std::array<Cells, 3> last = bounds(job.last);
          // A short window repeats its last tap, which changes no winner.
          const auto tap = [&](std::size_t axis, Index j) {
            return xsimd::min(first[axis] + cells<T>(j * job.plane_pitch[axis]), last[axis]);
          };

          Winner<T> winner{Vec<T>(-infinity<T>), first[0] + first[1] + first[2]};
          for (Index i = 0; i < job.taps[0]; ++i) {
            for (Index j = 0; j < job.taps[1]; ++j) {
              const Cells row = tap(0, i) + tap(1, j);
              for (Index k = 0; k < job.taps[2]; ++k) {
                const Cells at = row + tap(2, k);
                const Cells offsets = Planar ? at : at * cells<T>(channels) + lane_numbers<Cell<T>>();
                winner.challenge(gather(job.x + (Planar ? 0 : lane), offsets), at);
              }
            }
          }
          store(job.y + out + lane, winner.value, n);
          store(job.winners, out + lane, winner.position, n);
        }
      }
    }
  }
}

template <class T>
void pool_regions(const Regions<T>& job) {
  job.channels == 1 ? pool_regions_in<T, true>(job) : pool_regions_in<T, false>(job);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
