// BMP, GIF, PGM and PPM.
#include "codecs.hpp"

#ifdef TARN_HAS_STB
#include <charconv>
#include <cstring>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_PNM
#include <stb_image.h>

namespace tarn::formats {
namespace {

// stb_image makes up zeros past the end of a file, so it reads through this, which notices.
struct WatchedBytes {
  static int read(void* self, char* into, int wanted) {
    auto& [rest, buffer, ran_out] = *static_cast<WatchedBytes*>(self);
    const std::size_t count = rest.copy(into, static_cast<std::size_t>(wanted));
    rest.remove_prefix(count);
    if (buffer == nullptr) buffer = into;  // It fills its own buffer first, and may ask for more there than it needs.
    ran_out = ran_out || (std::cmp_less(count, wanted) && (count == 0 || into != buffer));
    return static_cast<int>(count);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<WatchedBytes*>(self)->rest;
    rest.remove_prefix(std::min(static_cast<std::size_t>(count), rest.size()));
  }
  static int at_end(void* self) { return static_cast<WatchedBytes*>(self)->rest.empty() ? 1 : 0; }

  std::string_view rest;
  const char* buffer = nullptr;
  bool ran_out = false;
};

// As (height, width, channels). A byte of the file can hold at most `best_ratio` pixels.
Array load_with_stb(std::string_view source, std::string_view bytes, std::string_view format, Index best_ratio) {
  const stbi_io_callbacks callbacks{WatchedBytes::read, WatchedBytes::skip, WatchedBytes::at_end};
  const auto check_decoded = [&](bool ok) {
    if (!ok)
      fail(source, ": the ", format, " is damaged, or of a kind that cannot be read (", stbi_failure_reason(), ")");
  };
  int height = 0;
  int width = 0;
  int channels = 0;
  WatchedBytes header{bytes};
  check_decoded(stbi_info_from_callbacks(&callbacks, &header, &width, &height, &channels) != 0);
  const Index rows = std::abs(Index{height});  // It is negative in a BMP that runs from the top down.
  check_image_size(source, rows, width);
  check(rows * width <= best_ratio * std::ssize(bytes), source, ": ", bytes.size(), " bytes cannot hold a ", format,
        " of ", width, 'x', rows, "; the file is cut off");
  WatchedBytes all{bytes};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> loaded(
      stbi_load_from_callbacks(&callbacks, &all, &width, &height, &channels, 0), stbi_image_free);
  check(!all.ran_out, source, ": the ", format, " is cut off");
  check_decoded(loaded != nullptr);
  Array pixels = Array::empty({height, width, channels}, uint8);
  std::memcpy(pixels.writable_bytes(), loaded.get(), static_cast<std::size_t>(pixels.numel()));
  return pixels;
}

// stb_image takes the raster as bytes: it knows neither the value of white, nor plain text, nor the byte order.
Array load_pnm(std::string_view source, std::string_view bytes) {
  const bool is_plain = bytes[1] < '4';
  const bool is_colour = bytes[1] == '3' || bytes[1] == '6';
  std::size_t at = 2;
  const auto next_number = [&] {
    while ((at = bytes.find_first_not_of(" \t\r\n", at)) < bytes.size() && bytes[at] == '#')
      at = bytes.find_first_of("\r\n", at);
    check(at < bytes.size(), source, ": the PGM or PPM is cut off");
    unsigned value = 0;
    const auto [end, error] = std::from_chars(bytes.data() + at, bytes.data() + bytes.size(), value);
    check(error == std::errc(), source, ": the PGM or PPM is damaged at byte ", at);
    at = static_cast<std::size_t>(end - bytes.data());
    return Index{value};
  };
  const Index width = next_number();
  const Index height = next_number();
  const Index white = next_number();
  check_image_size(source, height, width);
  check(white > 0 && white < 65536, source, ": white must be from 1 to 65535, got ", white);
  const Index sample_bytes = white > 255 ? 2 : 1;
  const Shape shape{height, width, is_colour ? 3 : 1};
  std::string binary = text(is_colour ? "P6 " : "P5 ", width * sample_bytes, ' ', height, " 255\n");
  for (Index i = 0; is_plain && i < shape.numel(); ++i) {
    const Index value = next_number();
    check(value <= white, source, ": the value ", value, " is above white, which is ", white);
    if (sample_bytes == 2) binary += static_cast<char>(value / 256);
    binary += static_cast<char>(value % 256);
  }
  if (!is_plain) binary += bytes.substr(std::min(at + 1, bytes.size()));
  Array raster = load_with_stb(source, binary, "PGM or PPM", 1);
  if (white == 255) return raster;
  return scaled_samples(
      core::decode(source, core::bytes_of(raster), shape, {StoredType::unsigned_integer, sample_bytes, true}),
      static_cast<double>(white));
}

// A palette of greys comes as colour.
Array grey_if_possible(const Array& pixels) {
  const Index channels = pixels.size(2);
  for (const auto* in = pixels.data<std::uint8_t>(), *end = in + pixels.numel(); in != end; in += channels) {
    if (in[0] != in[1] || in[0] != in[2]) return pixels;
  }
  return pixels.slice(2, 2, channels).contiguous();
}

}  // namespace

Decoded decode_with_stb(std::string_view source, std::string_view bytes, std::string_view format) {
  if (format == "PNM") return {load_pnm(source, bytes)};
  // A BMP takes at least a bit for a pixel, and a GIF's code stands for at most 4,096.
  return {grey_if_possible(load_with_stb(source, bytes, format, format == "BMP" ? 8 : 4096))};
}

}  // namespace tarn::formats
#else
namespace tarn::formats {

Decoded decode_with_stb(std::string_view source, std::string_view, std::string_view) {
  fail_without(source, "BMP, GIF, PGM or PPM", "libstb");
}

}  // namespace tarn::formats
#endif
