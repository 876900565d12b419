// Images are arrays of shape (channels, height, width), with 1 channel for grey, 3 for RGB, and one for each band of a
// TIFF. They are uint8, or float32 on the same scale of 0 to 255 if they have more than 8 bits. A TIFF's floats and
// 32-bit integers have no such scale, and keep their values as float32.
#pragma once

#include <tarn/autograd/images.hpp>

#include <string>

namespace tarn::formats {

/// Whether the bytes start as those of a known image format do, even one that tarn cannot read.
bool looks_like_image(std::string_view bytes);

/// What `decode_image` is to give.
struct Decoding {
  Index channels = 0;  ///< Grey and RGB are converted to each other. 0 keeps the file's.
  Shape size{};        ///< If set, the height and the width to resize to, or one number for both.
  /// If set, a JPEG is decoded at a half, a quarter or an eighth of its size if both sides stay this long.
  Index least_side = 0;
  bool keep_depth = false;  ///< Without it, 16 bits are rounded to 8.
  bool keep_bands = true;   ///< Without it, a TIFF of two bands is its first.
  Resizing resizing{};
};

/// The `least_side` that leaves a draft 4 times as large as the size that it is resized to.
Index draft_side(const Shape& size);

/// Decodes an image, upright as its EXIF data says. Transparent pixels are laid over white, or over black if the
/// picture is a white drawing. Errors name `source`.
Array decode_image(std::string_view source, std::string_view bytes, const Decoding& wanted = {});

/// The bytes of a PNG file, for a uint8 image. With a `palette` (256, 3), its values are places in that.
std::string encode_png(const Array& image, const Tensor& palette = {});

/// The grey of a colour, by ITU-R BT.601.
template <class T>
T luma(T red, T green, T blue) {
  return (299 * red + 587 * green + 114 * blue) / 1000;
}

/// Grey to RGB or back, if the image does not have that many channels.
Array with_channels(const Array& image, Index channels);

/// Resizes to the same pixels as Pillow's bilinear or bicubic filter gives.
Array resize_image(const Array& image, Index height, Index width, const Resizing& how = {});

}  // namespace tarn::formats
