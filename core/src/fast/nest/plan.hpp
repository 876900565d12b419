// An expression as a list of instructions, each of which runs a kernel over one tile.
#pragma once

#include "fast/nest/selection.hpp"
#include "fast/nest/window_walk.hpp"

namespace tarn::core::fast {

/// Where a tile of a value lies.
struct Place {
  std::size_t base = 0;  ///< One of the plan's.
  Index offset = 0;
  AxisSet axes{};
  PerAxis strides{};
  /// For windows that are used where they lie. Their strides lead to a row in that walk's table.
  std::optional<std::size_t> walk{};
  bool is_cold = false;  ///< This call is the first to reach the tile of an array.
};

struct NestInstruction {
  struct Loop {
    Index count = 1;
    bool is_cut = false;   ///< The count is to be multiplied by the tile's length along the axis that is cut.
    std::size_t axis = 0;  ///< The innermost of those that it covers, whose strides count.
  };

  KernelCall call;
  std::vector<Place> places;  ///< The operands, and then the target.
  std::size_t walk = 0;       ///< For taking and adding windows.
  std::vector<Loop> loops{};  ///< There are at least three. The kernel runs the innermost.
  bool reduces_rows = false;
};

struct NestPlan {
  /// Memory that instructions reach. It moves with the tile, by these strides.
  struct Base {
    enum Kind { scratch, constants, input, output } kind;
    std::size_t array = 0;
    PerAxis strides{};
  };

  NestTiling tiling;
  NestTasks tasks;
  std::vector<Base> bases{{Base::scratch}, {Base::constants}};
  std::vector<NestInstruction> instructions{};
  std::vector<WindowWalk> walks{};
  Array constants{};
  Index scratch_elements = 0;
  Index cost = 1;  ///< Of one element.
};

}  // namespace tarn::core::fast
