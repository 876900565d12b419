#include "codecs.hpp"

#ifdef TARN_HAS_PNG
#include <png.h>
#include <cstring>

namespace tarn::formats {
namespace {

// libpng leaves a failed call by longjmp, which must not pass over anything that has a destructor. So its state lives
// here, and each group of calls runs under `attempt`.
class PngReader {
 public:
  PngReader(std::string_view source, std::string_view bytes) : source_(source), rest_(bytes) {
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    png_set_read_fn(png, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  template <class Calls>
  void attempt(Calls calls) {
    check(info != nullptr, source_, ": out of memory");
    if (setjmp(png_jmpbuf(png)) != 0) fail(source_, ": the PNG is damaged: ", message_.data());
    calls();
  }

  std::vector<Index> palette() const {
    png_colorp entries = nullptr;
    int count = 0;
    png_get_PLTE(png, info, &entries, &count);
    std::vector<Index> colors(256);
    for (int i = 0; i < count; ++i)
      colors.data()[i] = 65536 * entries[i].red + 256 * entries[i].green + entries[i].blue;
    return colors;
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  static void on_error(png_structp png, const char* message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::string_view(message).copy(kept.data(), kept.size() - 1);
    png_longjmp(png, 1);
  }
  static void on_read(png_structp png, png_bytep into, std::size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the file is cut off");
    std::memcpy(into, rest.data(), count);
    rest.remove_prefix(count);
  }

  std::string_view source_, rest_;
  std::array<char, 200> message_{};
};

}  // namespace

Decoded decode_png(std::string_view source, std::string_view bytes, bool keeps_numbers) {
  PngReader reader(source, bytes);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.attempt([&] {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
  });
  const Index height = png_get_image_height(png, info);
  const Index width = png_get_image_width(png, info);
  check_image_size(source, height, width);
  check(height * static_cast<Index>(png_get_rowbytes(png, info)) <= best_deflate_ratio * std::ssize(bytes), source,
        ": ", bytes.size(), " bytes cannot hold a PNG of ", width, 'x', height, "; the file is cut off");
  // Black and white stay 0 and 255 at any depth.
  const bool is_scaled =
      !keeps_numbers || (png_get_bit_depth(png, info) == 1 && png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY);
  int passes = 1;
  reader.attempt([&] {
    is_scaled ? png_set_expand(png) : png_set_packing(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  const Index channels = png_get_channels(png, info);
  const Index sample_bytes = png_get_bit_depth(png, info) / 8;
  const Index row_bytes = width * channels * sample_bytes;
  const Array pixels = Array::empty({height, width, channels * sample_bytes}, uint8);
  auto* out = pixels.writable<std::uint8_t>();
  reader.attempt([&] {
    for (Index row = 0; row < passes * height; ++row) png_read_row(png, out + row % height * row_bytes, nullptr);
    png_read_end(png, info);
  });
  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
#ifdef PNG_eXIf_SUPPORTED
  png_get_eXIf_1(png, info, &exif_size, &exif);
#endif
  const int orientation = exif_orientation(std::string(exif, exif + exif_size));
  if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE)
    return {.pixels = pixels, .orientation = orientation, .palette = reader.palette()};
  if (sample_bytes == 1) return {pixels, orientation};
  const Array samples =
      core::decode(source, core::bytes_of(pixels), {height, width, channels}, {StoredType::unsigned_integer, 2, true});
  return {scaled_samples(samples, 65535), orientation};
}

std::string encode_png(const Array& image, const Tensor& palette) {
  const Array pixels = image.permute({1, 2, 0}).contiguous();
  check_image_size("PNG", image.size(1), image.size(2));
  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.height = static_cast<png_uint_32>(image.size(1));
  header.width = static_cast<png_uint_32>(image.size(2));
  header.format = image.size(0) == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  const void* colors = palette.defined() ? palette.array().bytes() : nullptr;
  if (palette.defined()) {
    header.format = PNG_FORMAT_RGB_COLORMAP;
    header.colormap_entries = 256;
  }
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&header, bytes.data(), &size, 0, pixels.bytes(), 0, colors) == 0)
    fail("PNG: cannot encode: ", header.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace tarn::formats
#else
namespace tarn::formats {

Decoded decode_png(std::string_view source, std::string_view, bool) { fail_without(source, "PNG", "libpng"); }
std::string encode_png(const Array&, const Tensor&) { fail_without("PNG", "PNG", "libpng"); }

}  // namespace tarn::formats
#endif
