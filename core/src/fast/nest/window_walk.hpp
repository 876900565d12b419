// Where the windows of a tile lie in an image. Each tap is a shifted view of the image, less what falls in the padding.
#pragma once

#include "fast/nest/tiling.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

class WindowWalk {
 public:
  /// The strips of a thread's last tile. They serve the next one too, if that meets the image's edges alike.
  struct Strips {
    std::vector<kernels::Strip> list;
    std::vector<Index> rows;  ///< If it has a table: where each tap of each window starts in the image.
    std::array<Index, 7> made_for{};
    bool has_padding = false;
  };

  /// `image` is an outline. `tile_strides` are those of the values that are taken or added, or of the table.
  WindowWalk(const Access& access, const Array& image, const NestTiling& tiling, const PerAxis& tile_strides, bool with_table);

  /// The strips of the tile that starts `at` a position and has these `lengths`. They count from that position.
  kernels::Strips strips_at(const PerAxis& at, const PerAxis& lengths, Strips& last) const;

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

  void add_taps(std::size_t spatial, const PerAxis& at, const Box& box, Index tap, Strips& strips) const;
  void add_box(std::size_t level, const PerAxis& lengths, Index in_image, Index in_tile, Strips& strips) const;

  std::array<Spatial, 3> spatial_;
  std::vector<std::size_t> axes_;  // Of a tile but for the taps. The last two are the rows and columns of a strip.
  PerAxis image_strides_, tile_strides_;
  Index tap_stride_;
};

}  // namespace tarn::core::fast
