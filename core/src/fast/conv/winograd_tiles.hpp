// How the tiles of an image get into Winograd's basis, and how they lie there.
#pragma once

#include "fast/conv/input.hpp"
#include "fast/product/arguments.hpp"

namespace tarn::core::fast {

/// The layout of tiles in Winograd's basis: for each point of a tile, a matrix of tiles by channels.
struct TransformedTiles {
  TransformedTiles(kernels::TileSize tile, Index count, Index channels)
      : points(tile.points()),
        side(tile.columns()),
        row_pitch(channels % 128 == 0 ? channels + cache_skew : channels),
        pitch(count * row_pitch + cache_skew),
        rows(offset_table({count}, {row_pitch})) {}

  Index size() const { return points * pitch; }
  template <class T>
  kernels::Tiles<T> at(T* data) const {
    return {data, rows.data(), side * pitch, pitch};
  }

  Index points, side;       ///< In a tile, and in a row of it.
  Index row_pitch, pitch;   ///< From one tile to the next, and from one point's matrix to the next.
  std::vector<Index> rows;  ///< Where each tile's channels start in a matrix.
};

/// For each tile of a block, on so many slices of the depth, the part that lies in the image. A tile is a window of
/// `axes`.
inline void mask_tiles(const ConvAxes& axes, const ConvBlock& block, Index slices, kernels::TileMask* masks) {
  const Shape corner = block.corner(axes);
  const auto inside = [](const Axis& axis, Index first) {
    const auto bits_below = [&](Index n) { return (1U << std::clamp<Index>(n, 0, axis.kernel)) - 1; };
    return bits_below(axis.input - first) & ~bits_below(-first);
  };
  for (Index n = 0; n < block.size[0]; ++n) {
    for (Index d = corner[1]; d < corner[1] + slices; ++d) {
      for (Index h = 0; h < block.size[2]; ++h) {
        const unsigned rows = d >= 0 && d < axes[1].input ? inside(axes[2], corner[2] + h * axes[2].stride) : 0;
        for (Index w = 0; w < block.size[3]; ++w) *masks++ = {rows, inside(axes[3], corner[3] + w * axes[3].stride)};
      }
    }
  }
}

/// Transforms the tiles of a block, on each slice of the depth that the block reads. A tile is a window of `axes`.
class TileTransformer {
 public:
  TileTransformer(kernels::Basis basis, kernels::TileSize tile, const ConvAxes& axes, const Shape& block_size,
                  Index channels)
      : basis_(basis),
        tile_(tile),
        axes_(axes),
        pitch_(pixel_pitch(each_of(axes, &Axis::input), channels)),
        box_{block_size[0], (block_size[1] - 1) * axes[1].stride + axes[1].span(), block_size[2], block_size[3]},
        corners_(offset_table(box_, {pitch_[0], pitch_[1], pitch_[2] * tile.height, pitch_[3] * tile.width})),
        layout_(tile, box_.numel(), channels) {
    Shape steps = pixel_pitch(box_, layout_.row_pitch);
    steps[1] *= std::min(axes[1].stride, box_[1]);
    windows_ = offset_table(block_size, steps);
  }

  /// Transforms some channels, which then come first. `origin` is added to each offset in the image.
  template <class T>
  void run(const T* image, Index origin, ConvBlock block, Window channels, T* transformed) const {
    const Index slices = box_[1];
    if (slices > 1) block.size = {block.size[0], 0, box_[2], box_[3]};  // Each slice lies as in a full block.
    const Local<kernels::TileMask> masks(box_.numel());
    mask_tiles(axes_, block, slices, masks.data());
    origin += offset_of(block.corner(axes_), pitch_) + channels.first;
    kernels::table<T>().transform({.basis = basis_,
                                   .tile = tile_,
                                   .count = block.size[0] * slices * block.size[2] * block.size[3],
                                   .channels = channels.count,
                                   .source = {image, corners_.data(), pitch_[2], pitch_[3], origin},
                                   .target = layout_.at(transformed),
                                   .masks = masks.data()});
  }

  const TransformedTiles& layout() const { return layout_; }
  /// Along the depth the convolution stays a direct one. These are its two tables, within each point's matrix.
  const Index* windows() const { return windows_.data(); }
  std::vector<Index> taps(Index channels) const {
    const Index slice = box_[2] * box_[3] * layout_.row_pitch;
    return offset_table({axes_[1].kernel, channels}, {slice * axes_[1].dilation, 1});
  }

 private:
  kernels::Basis basis_;
  kernels::TileSize tile_;
  ConvAxes axes_;
  Shape pitch_;
  Shape box_;                   // The tiles of a full block,
  std::vector<Index> corners_;  // and where each starts in the image.
  TransformedTiles layout_;
  std::vector<Index> windows_;
};

}  // namespace tarn::core::fast
