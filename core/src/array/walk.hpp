#pragma once

#include <tarn/core/array.hpp>
#include <tarn/core/parallel.hpp>

namespace tarn::core {

/// One number for each of up to four arrays that are walked together.
using Offsets = std::array<Index, 4>;

/// A piece of a walk, and where it starts in each array.
struct Tile {
  Offsets at;
  Index rows, columns;
};

/// Visits arrays together, broadcast to one shape. Axes that follow one another in all of the arrays are merged, so
/// that rows are as long as they can be. Tiles span the last two merged axes, of which there are always two or more.
class Walk {
 public:
  /// `order` lists the axes, outermost first. Undefined arrays are passed over.
  Walk(const Shape& shape, const Shape& order, std::initializer_list<const Array*> arrays);
  /// In the shape and memory order of the first array.
  explicit Walk(std::initializer_list<const Array*> arrays)
      : Walk((*arrays.begin())->shape(), (*arrays.begin())->memory_order(), arrays) {}

  /// In each array, the distance between the elements of a row, and between rows.
  const Offsets& steps() const { return strides(shape_.size() - 1); }
  const Offsets& pitches() const { return strides(shape_.size() - 2); }

  /// Calls `body` for tiles that cover it all, in parallel. `cost` is that of one element.
  void run(Callback<const Tile&> body, Index cost = 1) const;
  /// The same for elements [begin, end), in order, on this thread.
  void run_range(Callback<const Tile&> body, Index begin, Index end) const;

  /// Calls body(where a row starts) for each row of a tile.
  template <class Body>
  void for_rows(Tile tile, Body body) const {
    for (Index row = 0; row < tile.rows; ++row) {
      body(tile.at);
      advance(tile.at, shape_.size() - 2, 1);
    }
  }

  /// The merged axes, and each array's stride along one of them.
  const Shape& shape() const { return shape_; }
  const Offsets& strides(int axis) const { return strides_[static_cast<std::size_t>(axis)]; }
  /// Moves offsets along a merged axis.
  void advance(Offsets& at, int axis, Index by) const {
    for (std::size_t a = 0; a < at.size(); ++a) at[a] += by * strides(axis)[a];
  }
  /// Makes another merged axis that of the tiles' rows.
  void take_rows_along(int axis);

 private:
  Shape shape_;
  std::array<Offsets, max_rank> strides_;
};

/// A walk cut into tiles of one size, but for those at the edges. The cuts do not depend on the thread count.
struct Tiling {
  Tiling(const Walk& whole, Index most_rows, Index most_columns);

  /// Tile `number`. `position` gets its place among the tiles, along each merged axis.
  Tile tile(Index number, Shape& position) const;

  Walk walk;
  Index height, width;
  Shape counts;
};

}  // namespace tarn::core
