// Masks are images or arrays whose values name classes, so they are never blended or scaled.
#pragma once

#include <tarn/data/conventions.hpp>

namespace tarn::formats {

/// A mask as its file has it.
struct Mask {
  /// From whole numbers and from colours, of which either may be undefined. Throws, naming `source`, if there are more
  /// than 256 different values.
  Mask(std::string_view source, const Tensor& numbers, const Tensor& colors = {});

  std::vector<data::MaskValue> values;  ///< Each once. A negative number is `ignored_pixel`.
  std::vector<Index> counts;            ///< Of their pixels.
  Tensor places;                        ///< For each pixel, the uint8 place of its value.
};

/// An image or an NPY file. Transparent pixels are black, and a JPEG is grey.
Mask decode_mask(const std::string& source, const std::string& bytes);

/// The numbers that the `values` have for a mask's classes, as uint8 if all fit.
Tensor numbers_of(const Tensor& classes, const std::vector<data::MaskValue>& values);

/// A PNG that has the `values` of a mask's classes: grey, with a palette, or in colour.
std::string encode_mask(const Tensor& classes, const std::vector<data::MaskValue>& values);

}  // namespace tarn::formats
