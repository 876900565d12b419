// A convolution goes block by block, so that what it reads and writes stays in the cache.
#pragma once

#include <tarn/core/windows.hpp>

#include <numeric>

namespace tarn::core::fast {

/// The samples, the depth, the height and the width. Each sample is a window of one tap.
using ConvAxes = std::array<Axis, 4>;

/// The distances between the pixels of a dense channels-last box.
inline Shape pixel_pitch(const Shape& size, Index channels) {
  return {size[1] * size[2] * size[3] * channels, size[2] * size[3] * channels, size[3] * channels, channels};
}

/// One member of each axis, as in `each_of(axes, &Axis::input)`.
inline Shape each_of(const ConvAxes& axes, Index Axis::*member) {
  return {axes[0].*member, axes[1].*member, axes[2].*member, axes[3].*member};
}

inline Index offset_of(const Shape& place, const Shape& pitch) {
  return std::inner_product(place.begin(), place.end(), pitch.begin(), Index{0});
}

/// Share `number` of so many, into which `count` things are cut at multiples of `unit`.
inline Window share_of(Index count, Index unit, Index number, Index shares) {
  const auto first_of = [&](Index i) { return std::min(ceil_div(count, unit) * i / shares * unit, count); };
  return {first_of(number), first_of(number + 1) - first_of(number)};
}

/// A box of windows along the four axes.
struct ConvBlock {
  /// Where the first tap of its first window lies in the input. That may be in the padding.
  Shape corner(const ConvAxes& axes) const {
    Shape place = first;
    for (int a = 0; a < 4; ++a) place[a] = first[a] * axes.data()[a].stride - axes.data()[a].before;
    return place;
  }

  Shape first, size;
};

/// All windows, cut into blocks. Those after some axis are whole in each block, and those before it have size 1. So a
/// short block's windows are the first of a full one's, and one table of offsets serves all.
struct ConvBlocks {
  /// A block has about `wanted` windows, adjusted so that the blocks are about a multiple of `least_blocks`.
  ConvBlocks(const ConvAxes& along, Index wanted, Index least_blocks)
      : axes(along), windows(each_of(axes, &Axis::output)) {
    constexpr Index fewest_windows = 8;
    const auto nearest_ratio = [](Index a, Index b) { return std::max<Index>((a + b / 2) / b, 1); };
    const Index aim = nearest_ratio(windows.numel(), wanted * least_blocks) * least_blocks;
    Index left = std::max(ceil_div(windows.numel(), aim), fewest_windows);
    for (int a = 3; a >= 0; --a) {
      const Index pieces = nearest_ratio(windows[a], left);
      size[a] = ceil_div(windows[a], pieces);
      counts[a] = ceil_div(windows[a], size[a]);
      const bool is_whole = counts[a] == 1;
      left = is_whole ? nearest_ratio(left, windows[a]) : 1;
    }
    count = counts.numel();
  }

  ConvBlock operator[](Index number) const {
    ConvBlock block{size, size};
    for (int a = 3; a >= 0; number /= counts[a--]) {
      block.first[a] = number % counts[a] * size[a];
      block.size[a] = std::min(size[a], windows[a] - block.first[a]);
    }
    return block;
  }

  /// The pixels of the input from the first to the last that lies under a full block at this one's place.
  Window pixels_under(const ConvBlock& block) const {
    const Shape inputs = each_of(axes, &Axis::input);
    Shape first = block.corner(axes);
    Shape last = first;
    for (int a = 0; a < 4; ++a) {
      const Axis& axis = axes.data()[a];
      last[a] = std::clamp<Index>(first[a] + (size[a] - 1) * axis.stride + axis.span() - 1, 0, inputs[a] - 1);
      first[a] = std::clamp<Index>(first[a], 0, inputs[a] - 1);
    }
    const Shape pitch = pixel_pitch(inputs, 1);
    return {offset_of(first, pitch), offset_of(last, pitch) - offset_of(first, pitch) + 1};
  }

  ConvAxes axes;
  Shape windows;
  Shape size = windows, counts = windows;  ///< By axis: the windows of a full block, and the blocks.
  Index count = 0;
};

}  // namespace tarn::core::fast
