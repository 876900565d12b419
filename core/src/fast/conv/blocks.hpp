// How a convolution of channels-last data is cut into blocks, and by which method a block is computed.
#pragma once

#include <tarn/core/conv.hpp>

#include "fast/product/arguments.hpp"

namespace tarn::core {

/// A box of outputs along the samples and the three spatial axes. Under Winograd, height and width count tiles.
struct ConvBlock {
  Shape first, size;
};

struct ConvBlocks {
  /// `in_channels` and `out_channels` are those of one group. There will be `least_blocks` if the work is worth it.
  ConvBlocks(const std::array<Axis, 3>& spatial, Index batch, Index group_count, Index in_channels, Index out_channels,
             Index lanes, Index least_blocks, bool has_depthwise_kernel);

  ConvMethod method() const {
    return tile == 4   ? ConvMethod::winograd4
           : tile == 2 ? ConvMethod::winograd2
           : depthwise ? ConvMethod::depthwise
                       : ConvMethod::direct;
  }
  /// About what the offsets of a block's windows and taps take.
  Index table_bytes() const { return 8 * (4 * block_size.numel() + 2 * taps() * ins); }
  ConvBlock block(Index number) const;
  /// The outputs to a panel of packed weights.
  template <class T>
  Index panel_width() const {
    return slides ? kernels::table<T>().lanes : kernels::table<T>().panel_width(outs);
  }
  /// If it slides: the block's part of one of its samples. The outputs have the given pitch.
  template <class T>
  kernels::DepthwiseBox<T> box(const T* x, const ConvBlock& block, Index sample, const Shape& pitch) const {
    return {x + (block.first[0] + sample) * axes[2].input * axes[3].input * channels,
            axes[2],
            axes[3],
            channels,
            {block.first[2], block.size[2]},
            {block.first[3], block.size[3]},
            pitch[2],
            pitch[3]};
  }
  /// Multiply-adds in a block.
  Index block_work() const { return block_size.numel() * taps() * ins * outs * groups; }
  Index taps() const { return axes[1].kernel * axes[2].kernel * axes[3].kernel; }
  /// Under Winograd: the outputs, as windows that are whole tiles.
  std::array<Axis, 4> output_tiles() const;
  /// Numbers in a square that Winograd's method has transformed.
  Index points() const { return Index{tile + 2} * (tile + 2); }

  std::array<Axis, 4> axes;  ///< Samples, depth, height and width. Under Winograd, a window is a whole tile.
  Shape outputs;             ///< In pixels, along those axes.
  bool depthwise;            ///< If so the channels count as one group, with one input for each output.
  Index groups, ins, outs, channels;
  bool slides;   ///< Whether it is depthwise, and has the kernel for that. If not, a product does it.
  int tile = 0;  ///< The side of Winograd's tiles, or 0 for the direct method.
  /// Only one axis is cut into stretches. Those before it have size 1, so a short block's pixels start a full one's.
  Shape block_size, block_counts;
  Index count = 0;
};

/// Where a block starts in an array with the given distances between windows.
Index start_of(const ConvBlock& block, const Shape& pitch);

/// For each of a block's squares, the part that lies in an image. The axes say where squares lie in it, and there are
/// `slices` of them along its depth.
void measure_rooms(const std::array<Axis, 4>& axes, const ConvBlock& block, Index slices, kernels::Room* rooms);

/// Gives each block's part of a channels-last array, copied among zeros if its windows reach outside the array.
template <class T>
class BlockReader {
 public:
  BlockReader(const std::array<Axis, 4>& axes, const Shape& block_size, Index channels);

  /// The block's first pixel.
  const T* read(const T* array, const ConvBlock& block, T* scratch) const;
  Index scratch_size() const { return copies_ ? box_[0] * box_pitch_[0] : 0; }

  /// The distances between pixels in what `read` returns: neighbours, the starts of windows, and taps.
  const Shape& pitch() const { return copies_ ? box_pitch_ : array_pitch_; }
  Shape window_steps() const { return scaled(&Axis::stride); }
  Shape tap_steps() const { return scaled(&Axis::dilation); }

 private:
  Shape scaled(Index Axis::*factor) const;

  std::array<Axis, 4> axes_;
  Shape box_, box_pitch_, array_pitch_;
  bool copies_ = false;
};

/// The distances between the pixels of a dense channels-last box.
Shape pixel_pitch(const Shape& size, Index channels);

/// Where the direct method finds a block's windows, and the numbers within one: by tap, and then by input channel.
struct Patches {
  template <class T>
  Patches(const ConvBlocks& cut, const BlockReader<T>& reader)
      : starts(offset_table(cut.block_size, reader.window_steps())),
        within(offset_table({cut.axes[1].kernel, cut.axes[2].kernel, cut.axes[3].kernel, cut.ins},
                            reader.tap_steps().without(0).with(3, 1))) {}

  std::vector<Index> starts, within;
};

/// Winograd's transformed squares of one block: for each point of a square, a matrix of squares by channels.
struct Spectrum {
  Spectrum(const ConvBlocks& cut, Index squares, Index channels)
      : side(cut.tile + 2), pitch(squares * channels + 16), starts(offset_table({squares}, {channels})) {}

  Index size() const { return side * side * pitch; }
  template <class T>
  kernels::Squares<T> at(T* data) const {
    return {data, starts.data(), side * pitch, pitch};
  }

  Index side;
  Index pitch;  ///< From one point to the next. It is skewed, or all would compete for one set of the cache.
  std::vector<Index> starts;
};

/// Transforms the squares of a block for Winograd's method, on each slice of the depth that it reads.
template <class T>
class SquareReader {
 public:
  SquareReader(const ConvBlocks& cut, const std::array<Axis, 4>& axes, Index channels, kernels::Basis basis);

  void read(const T* array, const ConvBlock& block, T* spectrum) const;
  const Spectrum& spectrum() const { return spectrum_; }
  /// In a matrix of the spectrum: where each tile of outputs starts, and where its inputs lie by depth and channel.
  const Index* tiles() const { return tiles_.data(); }
  const Index* within() const { return within_.data(); }

 private:
  kernels::Basis basis_;
  int tile_;
  Index channels_;
  std::array<Axis, 4> axes_;
  Shape pitch_, squares_;
  Spectrum spectrum_;
  std::vector<Index> corners_, tiles_, within_;
};

}  // namespace tarn::core
