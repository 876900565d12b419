// Telling an image's format, and making what its decoder gives opaque and upright.
#include <tarn/core/elementwise.hpp>
#include <tarn/core/gather.hpp>

#include <numeric>

#include "codecs.hpp"

namespace tarn::core {
namespace {

using namespace std::string_view_literals;

// A table may start with "P1" too, but no size or comment follows that.
bool is_netpbm(std::string_view bytes) {
  const std::size_t next = bytes.find_first_not_of(" \t\r\n", 2);
  if (next == 2 || next == std::string_view::npos || bytes[0] != 'P' || bytes[1] < '1' || bytes[1] > '6') return false;
  const std::string_view header = bytes.substr(next, bytes.find_first_of("\r\n", next) - next);
  const bool is_binary = bytes[1] >= '4';
  return header[0] == '#' || header.find_first_not_of("0123456789 ") >= (is_binary ? 1 : header.size());
}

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
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) return "TIFF";
  if (has(0, "\xFF\x0A") || has(4, "JXL \r\n")) return "JPEG XL";
  if (has(4, "jP  \r\n")) return "JPEG 2000";
  if (has(128, "DICM")) return "DICOM";
  if (is_netpbm(bytes)) return bytes[1] == '1' || bytes[1] == '4' ? "PBM" : "PNM";
  return has(0, "BM") && has(6, "\0\0\0\0"sv) ? "BMP" : "";
}

Decoded decode_as(std::string_view format, std::string_view source, std::string_view bytes, Index least_side) {
  if (format == "PNG") return decode_png(source, bytes);
  if (format == "JPEG") return decode_jpeg(source, bytes, least_side);
  if (format == "TIFF") return decode_tiff(source, bytes);
  if (format == "WebP") return decode_webp(source, bytes);
  if (format == "BMP" || format == "GIF" || format == "PNM") return decode_with_stb(source, bytes, format);
  check(!format.empty(), source,
        bytes.empty() ? ": the file is empty" : ": not a PNG, JPEG, BMP, GIF, PGM, PPM, TIFF or WebP image");
  fail(source, ": ", format, " images are not supported; convert them to PNG or JPEG");
}

Array rounded_to_bytes(const Array& pixels) {
  Array bytes = Array::empty(pixels.shape(), uint8);
  const auto* in = pixels.data<float>();
  std::transform(in, in + pixels.numel(), bytes.mutable_data<std::uint8_t>(),
                 [](float value) { return to_sample<std::uint8_t>(value); });
  return bytes;
}

// Without this, a drawing that is black on transparent would be all black.
template <class T>
Array over_white(const Array& pixels) {
  const Index colours = pixels.size(2) - 1;
  Array opaque = Array::empty({pixels.size(0), pixels.size(1), colours}, pixels.dtype());
  T* out = opaque.mutable_data<T>();
  for (const T* in = pixels.data<T>(), *end = in + pixels.numel(); in != end; in += colours + 1) {
    for (Index c = 0; c < colours; ++c) *out++ = to_sample<T>(255 - (255.0 - in[c]) * in[colours] / 255);
  }
  return opaque;
}

Array reversed(const Array& image, int axis) {
  const Array order = Array::empty(Shape{1, 1}.with(axis, image.size(axis)), int64);
  auto* end = order.mutable_data<Index>() + order.numel();
  std::iota(std::reverse_iterator(end), std::reverse_iterator(end - order.numel()), Index{0});
  return gather(image, axis, order.expand(image.shape()));
}

}  // namespace

bool looks_like_image(std::string_view bytes) { return !format_of(bytes).empty(); }

void fail_without(std::string_view source, std::string_view format, const char* library) {
  fail(source, ": this build of tarn has no ", format, " support; install ", library, " (", library,
       "-dev) and build again");
}

void check_image_size(std::string_view source, Index height, Index width) {
  check(height > 0 && width > 0, source, ": the image is damaged, as it claims a size of ", width, 'x', height);
  check(height <= (Index{1} << 28) / width, source, ": an image is limited to 2^28 pixels, but this one claims ", width,
        'x', height);
}

Array scaled_samples(const Array& samples, double white) {
  return binary(Binary::div, samples.to(float32), Array::full({}, white / 255, float32));
}

Array decode_image(std::string_view source, std::string_view bytes, Index least_side, bool keep_depth) {
  auto [pixels, orientation] = decode_as(format_of(bytes), source, bytes, least_side);
  if (pixels.dtype() == float32 && !keep_depth) pixels = rounded_to_bytes(pixels);
  if (pixels.size(2) % 2 == 0)
    pixels = pixels.dtype() == uint8 ? over_white<std::uint8_t>(pixels) : over_white<float>(pixels);
  Array image = pixels.permute(orientation > 4 ? Shape{2, 1, 0} : Shape{2, 0, 1});
  const int turn = (orientation - 1) % 4;  // None, mirrored, both, upside down.
  if (turn == 1 || turn == 2) image = reversed(image, 2);
  if (turn >= 2) image = reversed(image, 1);
  return image.contiguous();
}

}  // namespace tarn::core
