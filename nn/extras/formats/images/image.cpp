// Telling an image's format, and making what its decoder gives into what is wanted.
#include <tarn/core/elementwise.hpp>
#include <tarn/core/gather.hpp>

#include "codecs.hpp"

namespace tarn::formats {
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

Array rounded_to_bytes(const Array& pixels) {
  Array bytes = Array::empty(pixels.shape(), uint8);
  const auto* in = pixels.data<float>();
  std::transform(in, in + pixels.numel(), bytes.writable<std::uint8_t>(),
                 [](float value) { return to_sample<std::uint8_t>(value); });
  return bytes;
}

bool is_grey_or_rgb(Index channels) { return channels == 1 || channels == 3; }

}  // namespace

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

Array upright(const Array& pixels, int orientation) {
  Array image = pixels.permute(orientation > 4 ? Shape{2, 1, 0} : Shape{2, 0, 1});
  const int turn = (orientation - 1) % 4;  // None, mirrored, both, upside down.
  if (turn == 1 || turn == 2) image = core::flip(image, {2});
  if (turn >= 2) image = core::flip(image, {1});
  return image.contiguous();
}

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
  return core::binary(core::Binary::div, samples.to(float32), Array::full({}, white / 255, float32));
}

Index draft_side(const Shape& size) {
  return size.empty() ? 0 : 4 * std::min<Index>(std::max(size[0], size[-1]), 65536);
}

Array decode_image(std::string_view source, std::string_view bytes, const Decoding& wanted) {
  Decoded decoded = decode_as(format_of(bytes), source, bytes, wanted.least_side);
  if (decoded.pixels.dtype() == float32 && !wanted.keep_depth && !decoded.has_own_scale)
    decoded.pixels = rounded_to_bytes(decoded.pixels);
  Array image = upright(opaque_pixels(decoded), decoded.orientation);

  if (image.size(0) == 2 && !wanted.keep_bands) image = image.slice(0, 0, 1);
  if (decoded.is_rgb && is_grey_or_rgb(wanted.channels)) image = image.slice(0, 0, 3);
  const Index bands = image.size(0);
  const Index channels = wanted.channels > 0 ? wanted.channels : bands;
  check(channels == bands || (is_grey_or_rgb(channels) && is_grey_or_rgb(bands)), source, ": the image has ", bands,
        bands == 1 ? " band" : " bands", ", which cannot be made into ", channels,
        channels == 1 ? " channel" : " channels");
  if (channels < bands) image = with_channels(image, channels);  // Grey is less to resize.
  if (!wanted.size.empty()) image = resize_image(image, wanted.size[0], wanted.size[-1], wanted.resizing);
  return with_channels(image, channels);
}

}  // namespace tarn::formats
