// How a loop nest is cut up: into tiles that fit the cache, and into tasks for the threads. Both go by shapes alone,
// so sums come out the same on any number of threads.
#pragma once

#include <tarn/core/expression.hpp>

namespace tarn::core::fast {

/// A size, stride or position for each axis of an expression.
using PerAxis = std::array<Index, max_rank>;

/// The distance in an array, given by its outline, between neighbours along each axis. It is 0 for the taps.
PerAxis strides_of(const Access& access, const Array& array);

struct NestTiling {
  struct Scratch {
    PerAxis strides{};
    Index elements = 1;
  };

  /// `strides` are those of all accesses.
  NestTiling(const Expression& expression, const std::vector<PerAxis>& strides, Index granule);

  /// How many elements a value with these axes has in one tile.
  Index tile_elements(AxisSet axes) const;
  /// How they lie in scratch space.
  Scratch scratch_for(AxisSet axes) const;
  /// The most that any value has, of those that run along all of `axes`.
  Index largest_tile(AxisSet axes = {}) const;

  /// Axes that all arrays and values treat alike are merged: the innermost takes the size of all.
  PerAxis sizes, tile;
  /// A tile may be shorter along this axis, at the end. Along each other it has one element, or all.
  std::size_t cut = 0;
  /// The axes along which a tile has several elements, outermost first. Taps come first, to give long rows.
  std::vector<std::size_t> order;
  /// An axis that is innermost in memory, but too short for good rows, comes first too. Arrays are then transposed, a
  /// tile at a time. It is 0 if there is none.
  std::size_t turned = 0;
  AxisSet side_by_side;  ///< The axes along which no array has a step of more than 1.

 private:
  void merge_axes(const Expression& expression, const std::vector<PerAxis>& strides, AxisSet of_windows);
  void grow_tile(AxisSet whole, Index granule);

  std::vector<AxisSet> value_axes_;
};

/// A task is a box of tiles. No two that run at once add to the same place.
struct NestTasks {
  struct Output {
    bool is_added_to = false;  ///< It must start as zeros.
    /// If each task adds to one run of memory, the strides that lead there. It then clears that itself, in its cache.
    std::optional<PerAxis> own_runs{};
    /// The axes along which each task adds to a copy of its own. The copies are added up at the end.
    AxisSet copied{};
    Index copies = 1;
  };

  NestTasks(const Expression& expression, const NestTiling& tiling, const std::vector<Array>& arrays);

  /// Its place among the tasks, along each axis.
  PerAxis position(Index task) const;
  /// Where neighbours' windows overlap, the even tasks along that axis run in one round, and the odd ones in the next.
  Index rounds() const { return alternating == 0 ? 1 : 2; }

  PerAxis lengths, counts;  ///< Of a task, and of the tasks.
  Index count = 1;
  Index elements;               ///< Of the largest value, in all tasks together.
  std::size_t alternating = 0;  ///< The axis along which there are two rounds, or 0.
  std::size_t last_split = 0;   ///< The innermost axis with more than one task, or 0.
  std::vector<Output> outputs;

 private:
  void split(std::size_t axis, const Expression& expression, const NestTiling& tiling,
             const std::vector<Array>& arrays);
  std::optional<PerAxis> runs_in(const Access& access, const Array& array, const NestTiling& tiling) const;
};

}  // namespace tarn::core::fast
