// Telling an image's format, and turning it upright.
#include <tarn/core/gather.hpp>

#include <numeric>

#include "codecs.hpp"

namespace tarn::core {
namespace {

using namespace std::string_view_literals;

// The name of the format that the bytes start as, or an empty one.
std::string_view format_of(std::string_view bytes) {
  const auto has = [&](std::size_t at, std::string_view mark) {
    return bytes.size() >= at && bytes.substr(at).starts_with(mark);
  };
  if (has(0, "\x89PNG")) return "PNG";
  if (has(0, "\xFF\xD8\xFF")) return "JPEG";
  if (has(0, "RIFF") && has(8, "WEBP")) return "WebP";
  if (has(4, "ftypavi")) return "AVIF";
  if (has(4, "ftyphe") || has(4, "ftypmif1") || has(4, "ftypmsf1")) return "HEIC";
  if (has(0, "GIF87a") || has(0, "GIF89a")) return "GIF";
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return "TIFF";
  return has(0, "BM") && has(6, "\0\0\0\0"sv) ? "BMP" : "";
}

Array reversed(const Array& image, int axis) {
  const Array order = Array::empty(Shape{1, 1}.with(axis, image.size(axis)), int64);
  auto* end = order.mutable_data<Index>() + order.numel();
  std::iota(std::reverse_iterator(end), std::reverse_iterator(end - order.numel()), Index{0});
  return gather(image, axis, order.expand(image.shape()));
}

}  // namespace

bool looks_like_image(std::string_view bytes) { return !format_of(bytes).empty(); }

void check_image_size(std::string_view source, Index height, Index width) {
  check(height * width <= Index{1} << 28, source, ": an image is limited to 2^28 pixels, but this one claims ", width,
        'x', height);
}

Array decode_image(std::string_view source, std::string_view bytes, Index least_side) {
  const std::string_view format = format_of(bytes);
  check(!format.empty(), source, bytes.empty() ? ": the file is empty" : ": not a PNG or JPEG image");
  check(format == "PNG" || format == "JPEG", source, ": ", format,
        " images are not supported; convert them to PNG or JPEG");
  const Decoded decoded = format == "PNG" ? decode_png(source, bytes) : decode_jpeg(source, bytes, least_side);
  const int orientation = exif_orientation(decoded.exif);
  Array image = decoded.pixels.permute(orientation > 4 ? Shape{2, 1, 0} : Shape{2, 0, 1});
  const int turn = (orientation - 1) % 4;  // None, mirrored, both, upside down.
  if (turn == 1 || turn == 2) image = reversed(image, 2);
  if (turn >= 2) image = reversed(image, 1);
  return image.contiguous();
}

}  // namespace tarn::core
