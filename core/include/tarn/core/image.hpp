// Images are arrays of shape (channels, height, width), with 1 channel for grey and 3 for RGB. They are uint8, or
// float32 on the same scale of 0 to 255 if they have more than 8 bits.
#pragma once

#include <tarn/core/array.hpp>

#include <string>

namespace tarn::core {

/// Whether the bytes start as those of a known image format do, even one that tarn cannot read.
bool looks_like_image(std::string_view bytes);

/// Decodes an image, upright as its EXIF data says. Transparent pixels are laid over white. Errors name `source`.
/// With `least_side`, a JPEG is decoded at a half, a quarter or an eighth of its size if both sides stay that long.
/// Without `keep_depth`, 16 bits are rounded to 8.
Array decode_image(std::string_view source, std::string_view bytes, Index least_side = 0, bool keep_depth = false);

/// The bytes of a PNG file, for a uint8 image.
std::string encode_png(const Array& image);

/// Grey to RGB or back, if the image does not have that many channels.
Array with_channels(const Array& image, Index channels);

/// Resizes with a triangle filter that is as wide as the shrinking needs, as Pillow's bilinear filter is.
Array resize_image(const Array& image, Index height, Index width);

}  // namespace tarn::core
