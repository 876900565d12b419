#include <tarn/core/gather.hpp>

#include <cmath>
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

// Resamples the middle axis of a dense uint8 (outer, length, inner) array.
Array resample(const Array& x, Index size) {
  const Index length = x.size(1);
  const Index inner = x.size(2);
  if (size == length) return x;
  const double step = static_cast<double>(length) / static_cast<double>(size);
  const double reach = std::max(step, 1.0);
  Array y = Array::empty({x.size(0), size, inner}, uint8);
  auto* out = y.mutable_data<std::uint8_t>();
  // Sums are in fixed point with 22 bits, as Pillow's are, so that a model trained in Python sees the same pixels.
  constexpr int one = 1 << 22;
  std::vector<double> weights;
  std::vector<int> shares;
  for (Index o = 0; o < size; ++o) {
    const double centre = (static_cast<double>(o) + 0.5) * step;
    const Index first = std::max<Index>(std::lround(centre - reach), 0);
    weights.clear();
    for (Index i = first; i < std::min<Index>(std::lround(centre + reach), length); ++i) {
      weights.push_back(std::max(1 - std::abs(static_cast<double>(i) + 0.5 - centre) / reach, 0.0));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    shares.clear();
    for (const double weight : weights) shares.push_back(static_cast<int>(std::lround(weight / total * one)));
    for (Index row = 0; row < x.size(0); ++row) {
      for (Index c = 0; c < inner; ++c) {
        const std::uint8_t* in = x.data<std::uint8_t>() + (row * length + first) * inner + c;
        Index sum = one / 2;
        for (Index i = 0; i < std::ssize(shares); ++i) sum += Index{shares.data()[i]} * in[i * inner];
        out[(row * size + o) * inner + c] = static_cast<std::uint8_t>(std::min<Index>(sum / one, 255));
      }
    }
  }
  return y;
}

}  // namespace

bool looks_like_image(std::string_view bytes) { return !format_of(bytes).empty(); }

void check_image_size(std::string_view source, Index height, Index width) {
  check(height * width <= Index{1} << 28, source, ": an image is limited to 2^28 pixels, but this one claims ", width,
        'x', height);
}

int exif_orientation(std::string_view tiff) {
  const auto number = [&](std::uint64_t at, std::uint64_t size) {
    std::uint64_t value = 0;
    for (std::uint64_t i = 0; i < size && at + size <= tiff.size(); ++i) {
      value = value << 8U | static_cast<unsigned char>(tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)]);
    }
    return value;
  };
  if (number(2, 2) != 42) return 1;
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t i = 0; i < number(directory, 2); ++i) {
    const std::uint64_t entry = directory + 2 + 12 * i;  // Tag, type, count and value.
    const std::uint64_t value = number(entry + 8, number(entry + 2, 2) == 4 ? 4 : 2);
    if (number(entry, 2) == 0x112 && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

Array decode_image(std::string_view source, std::string_view bytes) {
  const std::string_view format = format_of(bytes);
  check(!format.empty(), source, bytes.empty() ? ": the file is empty" : ": not a PNG or JPEG image");
  check(format == "PNG" || format == "JPEG", source, ": ", format,
        " images are not supported; convert them to PNG or JPEG");
  const Decoded decoded = format == "PNG" ? decode_png(source, bytes) : decode_jpeg(source, bytes);
  const int orientation = exif_orientation(decoded.exif);
  Array image = decoded.pixels.permute(orientation > 4 ? Shape{2, 1, 0} : Shape{2, 0, 1});
  const int turn = (orientation - 1) % 4;  // None, mirrored, both, upside down.
  if (turn == 1 || turn == 2) image = reversed(image, 2);
  if (turn >= 2) image = reversed(image, 1);
  return image.contiguous();
}

Array with_channels(const Array& image, Index channels) {
  if (image.size(0) == channels) return image;
  if (channels == 3) return image.expand({3, -1, -1}).contiguous();
  const Array colour = image.contiguous();
  Array grey = Array::empty({1, image.size(1), image.size(2)}, uint8);
  const auto* in = colour.data<std::uint8_t>();
  auto* out = grey.mutable_data<std::uint8_t>();
  for (Index i = 0, n = grey.numel(); i < n; ++i) {  // The luma of ITU-R BT.601.
    out[i] = static_cast<std::uint8_t>((299 * in[i] + 587 * in[n + i] + 114 * in[2 * n + i] + 500) / 1000);
  }
  return grey;
}

Array resize_image(const Array& image, Index height, Index width) {
  const Array narrow = resample(image.contiguous().reshape({-1, image.size(2), 1}), width);
  return resample(narrow.reshape({image.size(0), image.size(1), width}), height);
}

}  // namespace tarn::core
