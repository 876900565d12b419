// How pooling is cut into tiles for the tile kernel.
//
// Forward, each output gathers from a window of inputs. Backward, each input gathers from the outputs that cover it.
// So both passes fill a target from windows of a source, write each element once, and need no locks.
#pragma once

#include <tarn/core/pooling.hpp>

#include "../kernels/pooling_args.hpp"

namespace tarn::core {

using kernels::Triple;

enum class Pass { forward, backward };

/// One axis as a pass sees it.
struct Gather {
  Gather(const Axis& along, Pass direction);
  Window window(Index target) const { return pass == Pass::forward ? axis.window(target) : axis.covering(target); }

  Axis axis;
  Pass pass;
  Index targets, sources, step;
  /// Among the targets in [steady_begin, steady_end), going `period` on moves a window `advance` sources on.
  Index steady_begin = 0, steady_end = 0, period = 1, advance = 0;
};

/// `repeats` stretches of `length` targets that follow one another and have the same windows, but for a shift.
struct Run {
  Index begin, length, repeats;
};

/// Tiles that have one run on each axis, and so can share a vector: a lane for each.
struct TileClass {
  std::array<Run, 3> runs;
  Index tiles;       ///< In the whole array.
  Index first_task;  ///< Tasks are numbered through all classes.
};

/// On planar data a task is a group of tiles of one class, from any planes. On channels-last data it is one tile, with
/// a block of its channels.
struct Tiling {
  Tiling(const Geometry& geometry, Pass pass, Layout data_layout, Index vector_lanes);

  Layout layout;
  std::array<Gather, 3> axes;
  Index channels;
  Index lanes = 0;  ///< The most in one task.
  std::vector<TileClass> classes;
  Index tasks = 0;
  Index source_pixels = 1, target_pixels = 1;  ///< Of a full tile; the first is an estimate.
};

}  // namespace tarn::core
