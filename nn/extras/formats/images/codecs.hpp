#pragma once

#include "../formats.hpp"
#include "image.hpp"

namespace tarn::formats {

/// A decoded image, as it is stored.
struct Decoded {
  Array pixels;  ///< (height, width, samples), uint8 or float32.
  int orientation = 1;
  bool has_alpha = pixels.size(2) % 2 == 0;  ///< As the last sample.
  bool is_premultiplied = false;             ///< The colours have been multiplied by the alpha.
  bool is_rgb = pixels.size(2) >= 3;         ///< The first three samples are red, green and blue.
  bool has_own_scale = false;                ///< The samples are measurements, and do not go from 0 to 255.
  std::vector<Index> palette{};              ///< If there is one, the samples are places in it. Each is 0xRRGGBB.
};

/// The name of the format that the bytes start as, or an empty one.
std::string_view format_of(std::string_view bytes);
Decoded decode_as(std::string_view format, std::string_view source, std::string_view bytes, Index least_side);
/// Decoded pixels as (channels, height, width).
Array upright(const Array& pixels, int orientation);

/// With `keeps_numbers`, a palette is not applied, and samples of under 8 bits are not scaled.
Decoded decode_png(std::string_view source, std::string_view bytes, bool keeps_numbers = false);
Decoded decode_jpeg(std::string_view source, std::string_view bytes, Index least_side);
Decoded decode_tiff(std::string_view source, std::string_view bytes);
Decoded decode_webp(std::string_view source, std::string_view bytes);
/// `format` is "BMP", "GIF" or "PNM".
Decoded decode_with_stb(std::string_view source, std::string_view bytes, std::string_view format);

/// Throws for a format whose library, in the Debian package of that name, was not there when tarn was built.
[[noreturn]] void fail_without(std::string_view source, std::string_view format, const char* library);

/// Throws if an image has no pixels, or more than 2^28.
void check_image_size(std::string_view source, Index height, Index width);

/// The pixels without their alpha, as (height, width, channels).
Array opaque_pixels(const Decoded& image);

/// Stored samples as float32, with `white` at 255.
Array scaled_samples(const Array& samples, double white);

/// A value as an image of T holds it: uint8 rounds and clamps.
template <class T>
T to_sample(double value) {
  return static_cast<T>(std::is_floating_point_v<T> ? value : std::clamp(value + 0.5, 0.0, 255.0));
}

/// The orientation, from 1 to 8, in EXIF's TIFF structure. It is 1, upright, if there is none that can be read.
int exif_orientation(std::string_view tiff);

}  // namespace tarn::formats
