#pragma once

#include <tarn/core/image.hpp>

namespace tarn::core {

/// A decoded image, as it is stored.
struct Decoded {
  Array pixels;  ///< uint8 (height, width, 1 or 3).
  std::string exif;
};

Decoded decode_png(std::string_view source, std::string_view bytes);
Decoded decode_jpeg(std::string_view source, std::string_view bytes, Index least_side);

/// Throws if an image has more than 2^28 pixels.
void check_image_size(std::string_view source, Index height, Index width);

/// The orientation, from 1 to 8, in EXIF's TIFF structure. It is 1, upright, if there is none that can be read.
int exif_orientation(std::string_view tiff);

}  // namespace tarn::core
