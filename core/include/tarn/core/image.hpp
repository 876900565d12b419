// Images are uint8 arrays of shape (channels, height, width), with 1 channel for grey and 3 for RGB.
#pragma once

#include <tarn/core/array.hpp>

#include <string>

namespace tarn::core {

/// Whether the bytes start as those of a known image format do, even one that tarn cannot read.
bool looks_like_image(std::string_view bytes);

/// Decodes PNG or JPEG, upright as its EXIF data says. Transparent pixels are laid over white. Errors name `source`.
/// With `least_side`, a JPEG is decoded at a half, a quarter or an eighth of its size if both sides stay that long.
Array decode_image(std::string_view source, std::string_view bytes, Index least_side = 0);

/// The bytes of a PNG file.
std::string encode_png(const Array& image);

/// Grey to RGB or back, if the image does not have that many channels.
Array with_channels(const Array& image, Index channels);

/// Resizes with a triangle filter that is as wide as the shrinking needs, as Pillow's bilinear filter is.
Array resize_image(const Array& image, Index height, Index width);

}  // namespace tarn::core
