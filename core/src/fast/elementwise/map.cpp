// The loops that write each element once: formulas, fills and copies.
#include "fast/elementwise/map.hpp"

#include "fast/fast.hpp"

namespace tarn::core::fast {
namespace {

// The source runs along the rows' axis of `walk`, and the target along the columns'.
template <class T>
void transpose_tiles(const Walk& walk, T* target, const T* source) {
  const Tiling tiling(walk, walk.shape()[-1] < 64 ? 1024 : 128, walk.shape()[-2] < 64 ? 1024 : 128);
  parallel_for(tiling.counts.numel(), tiling.height * tiling.width, [&](Index begin, Index end) {
    for (Shape position = tiling.counts; begin < end; ++begin) {
      const Tile tile = tiling.tile(begin, position);
      kernels::table<T>().transpose({source + tile.at[1], walk.steps()[1]}, tile.columns, tile.rows,
                                    {target + tile.at[0], walk.pitches()[0]});
    }
  });
}

// The source's step along a row is 1, 0 or -1.
template <class T>
void copy_tiles(const Walk& walk, T* target, const T* source) {
  const kernels::Table<T>& kernel = kernels::table<T>();
  const Index step = walk.steps()[1];
  const auto copy_rows = step == 1 ? kernel.copy_rows : step == 0 ? kernel.fill_rows : kernel.reverse_rows;
  walk.run([&, pitch = walk.pitches()](const Tile& tile) {
    copy_rows({source + tile.at[1], pitch[1]}, tile.rows, tile.columns, {target + tile.at[0], pitch[0]});
  });
}

}  // namespace

void map(const Formula& formula, Operands& operands, const Broadcast& broadcast, const Array& result) {
  const Walk walk = broadcast.walk(result, operands);
  dispatch_floating(result.dtype(), [&]<class T>() {
    const auto run = [&, out = result.writable<T>()](const Tile& tile) {
      map_tile<T>(formula, walk, operands, tile, {out + tile.at[0], walk.pitches()[0]});
    };
    walk.run(run, cost_of(formula));
  });
}

void fill(const Array& target, double value) {
  dispatch_floating(target.dtype(), [&]<class T>() {
    const auto element = static_cast<T>(value);
    parallel_for(target.numel(), 1, [&, out = target.writable<T>()](Index begin, Index end) {
      kernels::table<T>().fill_rows({&element, 0}, 1, end - begin, {out + begin, 0});
    });
  });
}

bool copy(Walk walk, const Array& target, const Array& source) {
  const Index step = walk.steps()[1];
  const bool suits_memcpy = step == 1 && walk.shape()[-1] > 256;
  if (walk.steps()[0] != 1 || suits_memcpy) return false;
  const bool transposes = step > 1 || step < -1;
  if (transposes) {
    int across = walk.shape().size() - 2;
    while (across >= 0 && walk.strides(across)[1] != 1) --across;
    if (across < 0) return false;
    walk.take_rows_along(across);
  }
  dispatch_floating(target.dtype(), [&]<class T>() {
    (transposes ? transpose_tiles<T> : copy_tiles<T>)(walk, target.writable<T>(), source.data<T>());
  });
  return true;
}

}  // namespace tarn::core::fast
