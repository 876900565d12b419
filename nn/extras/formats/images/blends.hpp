// Which pixels make up each pixel of a resized image, along one axis.
#pragma once

#include "image.hpp"

namespace tarn::formats {

/// Shares are in fixed point with 22 bits, as Pillow's are, so that a model trained in Python sees the same pixels.
inline constexpr int whole_share = 1 << 22;

/// The input's pixels that make up one of the output.
struct Blend {
  Index first;
  std::vector<int> shares;
};

/// For an image of this size: those for each row of the result, and those for each column.
std::pair<std::vector<Blend>, std::vector<Blend>> blends_for(const Shape& size, const Shape& wanted,
                                                             const Resizing& how);

}  // namespace tarn::formats
