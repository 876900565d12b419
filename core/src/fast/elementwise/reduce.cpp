// A reduction goes a tile at a time, and then over the tiles' results. Tiles are cut by shape alone, which keeps sums
// accurate and the same on any number of threads.
#include <numeric>

#include "fast/elementwise/map.hpp"
#include "fast/fast.hpp"

namespace tarn::core::fast {
namespace {

// The walk's first array is the result, whose stride is 0 along the reduced axes. If the last axis is one of those,
// each row of a tile gives one number. Otherwise the rows are taken along one that is, and each column does.
Tiling tiles_for(Walk walk, Index lanes) {
  const bool by_row = walk.steps()[0] == 0;
  if (!by_row) {
    int across = walk.shape().size() - 2;
    while (walk.strides(across)[0] != 0) --across;
    walk.take_rows_along(across);
  }
  const Index width = std::min(walk.shape()[-1], by_row ? 128 * lanes : 256);
  return {walk, std::min<Index>(by_row ? 1024 : 128, 8192 / width), width};
}

template <class In, class Out, class Merge>
void reduce_integers(kernels::Rows<const In> x, const Tile& tile, bool by_row, kernels::Rows<Out> y, Merge merge) {
  for (Index r = 0, columns = tile.columns; r < tile.rows; ++r) {
    const In* row = x.data + r * x.pitch;
    if (by_row) {
      auto total = static_cast<Out>(row[0]);
      for (Index c = 1; c < columns; ++c) total = merge(total, row[c]);
      y.data[r * y.pitch] = total;
    } else if (r == 0) {
      std::copy_n(row, columns, y.data);
    } else {
      std::transform(y.data, y.data + columns, row, y.data, merge);
    }
  }
}

template <class T>
void reduce_tile(Reduce op, kernels::Rows<const T> x, const Tile& tile, bool by_row, void* parts, Index place,
                 Index pitch) {
  const kernels::Rows<T> y{static_cast<T*>(parts) + place, pitch};
  if constexpr (std::is_floating_point_v<T>) {
    const kernels::Table<T>& kernel = kernels::table<T>();
    (by_row ? kernel.reduce_rows : kernel.reduce_columns)(op, x, tile.rows, tile.columns, y);
  } else if (op == Reduce::sum) {  // Unsigned, so that it wraps around.
    reduce_integers<T, std::uint64_t>(
        x, tile, by_row, {static_cast<std::uint64_t*>(parts) + place, pitch},
        [](std::uint64_t total, T value) { return total + static_cast<std::uint64_t>(value); });
  } else if (op == Reduce::max) {
    reduce_integers(x, tile, by_row, y, [](T a, T b) { return std::max(a, b); });
  } else {
    reduce_integers(x, tile, by_row, y, [](T a, T b) { return std::min(a, b); });
  }
}

}  // namespace

Array reduce_to(Reduce op, const Formula* formula, Operands& operands, const Broadcast& broadcast, const Shape& kept) {
  const DType source = operands[0].dtype();
  const DType dtype = op == Reduce::sum && !is_floating(source) ? int64 : source;
  if (formula == nullptr && Walk({&operands[0]}).steps()[0] != 1) operands[0] = operands[0].clone();
  const Array result = Array::empty_in_order(kept, dtype, broadcast.order);
  const Walk walk = broadcast.walk(result, operands);
  const Tiling tiles = tiles_for(walk, is_floating(dtype) ? kernels::table<float>().lanes : 32);
  const bool by_row = walk.steps()[0] == 0;
  Shape shape = tiles.walk.shape();
  shape[by_row ? -1 : -2] = tiles.counts[by_row ? -1 : -2];
  const Array parts = Array::empty(shape, dtype);
  Shape part_steps = parts.strides();  // From one tile's results to the next one's.
  part_steps[by_row ? -2 : -1] *= by_row ? tiles.height : tiles.width;
  void* out = parts.writable_bytes();
  const Index size = tiles.width * tiles.height;
  dispatch(source, [&]<class Stored>() {
    using T = Bytes<Stored>;
    const auto reduce_tiles = [&](Index begin, Index end) {
      const Buffer<T> terms = formula != nullptr ? Buffer<T>(size) : Buffer<T>();
      for (Shape position = shape; begin < end; ++begin) {
        const Tile tile = tiles.tile(begin, position);
        kernels::Rows<const T> rows{static_cast<const T*>(operands[0].bytes()) + tile.at[1], tiles.walk.pitches()[1]};
        if constexpr (std::is_floating_point_v<T>) {
          if (formula != nullptr) {
            map_tile<T>(*formula, tiles.walk, operands, tile, {terms.data(), tile.columns});
            rows = {terms.data(), tile.columns};
          }
        }
        const Index place = std::inner_product(position.begin(), position.end(), part_steps.begin(), Index{0});
        reduce_tile(op, rows, tile, by_row, out, place, parts.strides()[-2]);
      }
    };
    parallel_for(tiles.counts.numel(), size * (formula != nullptr ? cost_of(*formula) : 1), reduce_tiles);
  });
  Shape left_over;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (tiles.walk.strides(axis)[0] == 0 && shape[axis] > 1) left_over.push_back(axis);
  }
  // The kept axes of the parts lie in memory as those of the result do.
  const Array totals = left_over.empty() ? parts : reduce(op, parts, left_over);
  return totals.strided(kept, result.strides());
}

}  // namespace tarn::core::fast
