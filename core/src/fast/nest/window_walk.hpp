// Where the windows of a tile lie in an image. Each tap is a shifted view of the image, less what falls in the padding.
#pragma once

#include "fast/nest/tiling.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

class WindowWalk {
 public:
  /// Where the taps of one tile lie, counted from its first window.
  struct Taps {
    std::array<Index, 7> made_for{};  ///< How far the tile reaches beyond each edge of the image, and its size.
    bool has_padding = false;
    std::vector<kernels::Strip> strips;
    std::vector<Index> table;  ///< In place of strips: the offset of each tap of each window.
  };
  /// A thread's latest. Tiles that meet the image's edges alike have the same.
  struct Recent {
    std::array<Taps, 4> taps;
    std::size_t made = 0;
  };

  /// `image` is an outline. `tile` is how the values that are taken or added lie, or the table.
  WindowWalk(const Access& access, const Array& image, const NestTiling& tiling, const NestTiling::Scratch& tile,
             bool with_table);

  /// Those of the tile that starts `at` a position and has these `lengths`.
  const Taps& taps_at(const PerAxis& at, const PerAxis& lengths, Recent& recent) const;
  kernels::Strips strips_of(const Taps& taps) const;

  double fill;
  bool has_table;
  Index tile_elements;  ///< Or the table's.

 private:
  struct Spatial {
    Axis windows;
    std::size_t axis;  // Of the expression.
    Index step;        // From one pixel of the image to the next.
  };
  struct Box {
    PerAxis lengths;
    Index in_image, in_tile;
  };

  void add_taps(std::size_t spatial, const PerAxis& at, const Box& box, Index tap, Taps& taps) const;
  void add_box(std::size_t level, const PerAxis& lengths, Index in_image, Index in_tile, Taps& taps) const;

  std::array<Spatial, 3> spatial_;
  std::vector<std::size_t> axes_;  // Of a tile but for the taps. The last two are the rows and columns of a strip.
  PerAxis image_strides_, tile_strides_;
  Index tap_stride_;
};

}  // namespace tarn::core::fast
