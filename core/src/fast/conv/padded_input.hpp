#pragma once

#include "fast/conv/input.hpp"

namespace tarn::core::fast {

/// Gives each block's part of a channels-last array. If any window reaches outside, that is a copy among zeros.
class PaddedInput {
 public:
  PaddedInput(const ConvAxes& axes, const Shape& block_size, Index channels) : axes_(axes) {
    for (const Axis& axis : axes) {
      box_.push_back((block_size[box_.size()] - 1) * axis.stride + axis.span());
      const Index end = (axis.output - 1) * axis.stride + axis.span() - axis.before;
      copies_ |= axis.before > 0 || end > axis.input;
    }
    box_.with(4, channels).numel("conv");  // Refuses a box whose size overflows.
    box_pitch_ = pixel_pitch(box_, channels);
    array_pitch_ = pixel_pitch(each_of(axes, &Axis::input), channels);
  }

  Index scratch_size() const { return copies_ ? box_[0] * box_pitch_[0] : 0; }

  /// In what `read` returns: the distances between windows for `&Axis::stride`, and between taps for `&Axis::dilation`.
  Shape steps(Index Axis::*factor) const {
    Shape result = copies_ ? box_pitch_ : array_pitch_;
    // No step is longer than the box, but a stride that is never taken may be, and could overflow.
    for (int a = 0; a < 4; ++a) result[a] *= std::min(axes_.data()[a].*factor, box_[a]);
    return result;
  }

  /// The first tap of the block's first window.
  template <class T>
  const T* read(const BlockInput<T>& x, const ConvBlock& block, T* scratch) const {
    const Shape corner = block.corner(axes_);
    if (!copies_) return x.at(offset_of(corner, array_pitch_));

    const auto inside = [&](int a, Index i) { return i >= 0 && i < axes_.data()[a].input; };
    const Index channels = box_pitch_[3];
    const Index begin = std::clamp<Index>(-corner[3], 0, box_[3]);  // The columns of the box that lie in the array.
    const Index end = std::clamp<Index>(axes_[3].input - corner[3], begin, box_[3]);
    T* filled = scratch;  // All zeros between two rows are written at once.
    T* row = scratch;
    for (Index n = corner[0]; n < corner[0] + box_[0]; ++n) {
      for (Index d = corner[1]; d < corner[1] + box_[1]; ++d) {
        for (Index h = corner[2]; h < corner[2] + box_[2]; ++h, row += box_pitch_[2]) {
          if (!inside(0, n) || !inside(1, d) || !inside(2, h) || begin == end) continue;
          const T* source =
              x.at(n * array_pitch_[0] + d * array_pitch_[1] + h * array_pitch_[2] + (corner[3] + begin) * channels);
          std::fill(filled, row + begin * channels, T(0));
          filled = std::copy_n(source, (end - begin) * channels, row + begin * channels);
        }
      }
    }
    std::fill(filled, row, T(0));
    return scratch;
  }

 private:
  ConvAxes axes_;
  Shape box_;  // The pixels under a full block's windows.
  Shape box_pitch_, array_pitch_;
  bool copies_ = false;
};

}  // namespace tarn::core::fast
