#include "codecs.hpp"

#ifdef TARN_HAS_TIFF
#include <tarn/core/elementwise.hpp>

#include <tiffio.h>
#include <cmath>
#include <cstring>

namespace tarn::formats {
namespace {

// The first page of a TIFF in memory. Its errors are kept, and not printed.
class TiffReader {
 public:
  TiffReader(std::string_view source, std::string_view bytes) : source_(source), bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    const auto refuse_write = [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; };
    const auto close = [](thandle_t) { return 0; };
    const auto size = [](thandle_t self) -> toff_t { return static_cast<TiffReader*>(self)->bytes_.size(); };
    tiff_.reset(TIFFClientOpenExt("TIFF", "rm", this, on_read, refuse_write, on_seek, close, size, nullptr, nullptr,
                                  options.get()));
    check_whole(tiff_ != nullptr);
  }

  TIFF* get() const { return tiff_.get(); }

  template <class T>
  T field(std::uint32_t tag, T absent = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &absent);
    return absent;
  }

  void check_whole(bool ok) const {
    check(ok, source_, ": the TIFF is damaged, cut off, or of a kind that cannot be read: ", message_.data());
  }

 private:
  static int on_error(TIFF*, void* self, const char*, const char* format, va_list values) {
    auto& kept = static_cast<TiffReader*>(self)->message_;
    static_cast<void>(std::vsnprintf(kept.data(), kept.size(), format, values));
    return 1;
  }
  static tmsize_t on_read(thandle_t handle, void* into, tmsize_t wanted) {
    auto& self = *static_cast<TiffReader*>(handle);
    if (self.at_ >= self.bytes_.size()) return 0;
    const std::size_t count = self.bytes_.copy(static_cast<char*>(into), static_cast<std::size_t>(wanted), self.at_);
    self.at_ += count;
    return static_cast<tmsize_t>(count);
  }
  static toff_t on_seek(thandle_t handle, toff_t offset, int from) {
    auto& self = *static_cast<TiffReader*>(handle);
    return self.at_ = offset + (from == SEEK_SET ? 0 : from == SEEK_CUR ? self.at_ : self.bytes_.size());
  }

  std::string_view source_, bytes_;
  toff_t at_ = 0;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

void check_band_count(std::string_view source, Index height, Index width, Index bands) {
  check(height * width * bands <= Index{1} << 30, source, ": an image is limited to 2^30 values, but this one claims ",
        bands, " bands of ", width, 'x', height);
}

// The stored bytes of `shape`, which is (height, width, samples, bytes of one). They come in tiles, or in strips, which
// are tiles as wide as the image; and either with a pixel's samples together, or plane by plane.
Array read_sample_bytes(std::string_view source, const TiffReader& tiff, const Shape& shape) {
  const bool is_tiled = TIFFIsTiled(tiff.get()) != 0;
  const bool by_plane = tiff.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const Index height = is_tiled ? tiff.field<std::uint32_t>(TIFFTAG_TILELENGTH)
                                : std::min<Index>(tiff.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), shape[0]);
  const Index width = is_tiled ? tiff.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : shape[1];
  check_image_size(source, height, width);
  check_band_count(source, height, width, shape[2]);
  check_band_count(source, shape[0], shape[1], shape[2]);
  const Array tile = Array::empty({height, width, by_plane ? 1 : shape[2], shape[3]}, uint8);
  Array all = Array::empty(shape, uint8);
  std::uint32_t number = 0;
  for (Index plane = 0; plane < shape[2]; plane += tile.size(2)) {
    for (Index top = 0; top < shape[0]; top += height) {
      for (Index left = 0; left < shape[1]; left += width) {
        const Array place =
            all.slice(0, top, top + height).slice(1, left, left + width).slice(2, plane, plane + tile.size(2));
        const Array rows = tile.slice(0, 0, place.size(0));
        const auto read = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
        tiff.check_whole(read(tiff.get(), number++, tile.writable_bytes(), tile.numel()) >= rows.numel());
        place.copy_from(rows.slice(1, 0, place.size(1)));
      }
    }
  }
  return all;
}

// Moves a TIFF's alpha, if it has one, behind its other samples.
void find_alpha(const TiffReader& tiff, Decoded& image) {
  std::uint16_t extras = 0;
  std::uint16_t* kinds = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const std::uint16_t* kind = std::find_if(kinds, kinds + extras, [](std::uint16_t one) {
    return one == EXTRASAMPLE_ASSOCALPHA || one == EXTRASAMPLE_UNASSALPHA;
  });
  const Index samples = image.pixels.size(2);
  const Index alpha = samples - extras + (kind - kinds);
  image.has_alpha = alpha < samples && alpha >= (image.is_rgb ? 3 : 1);
  image.is_premultiplied = image.has_alpha && *kind == EXTRASAMPLE_ASSOCALPHA;
  if (!image.has_alpha || alpha == samples - 1) return;
  const Array stored = image.pixels.clone();
  image.pixels.slice(2, alpha, samples - 1).copy_from(stored.slice(2, alpha + 1, samples));
  image.pixels.slice(2, samples - 1, samples).copy_from(stored.slice(2, alpha, alpha + 1));
}

// Samples of whole bytes keep their depth. Floats and 32-bit integers have no white, so they keep their values.
Decoded read_plain(std::string_view source, const TiffReader& tiff, const Shape& shape, int photometric) {
  const auto format = tiff.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const StoredType type{format == SAMPLEFORMAT_IEEEFP ? StoredType::floating
                        : format == SAMPLEFORMAT_INT  ? StoredType::signed_integer
                                                      : StoredType::unsigned_integer,
                        shape[3]};
  check(format <= SAMPLEFORMAT_VOID && (type.kind != StoredType::floating || type.size > 1), source,
        ": the TIFF's samples are of a kind that cannot be read");
  Decoded image{core::decode(source, core::bytes_of(read_sample_bytes(source, tiff, shape)), shape.without(3), type)};
  image.is_rgb = photometric == PHOTOMETRIC_RGB;
  image.has_own_scale = type.kind != StoredType::unsigned_integer || type.size > 2;  // Or it may be negative.
  Array& pixels = image.pixels;
  if (pixels.dtype() != uint8) {
    pixels = type.size == 2 && type.kind != StoredType::floating ? scaled_samples(pixels, 65535) : pixels.to(float32);
    const auto* values = pixels.data<float>();
    check(std::all_of(values, values + pixels.numel(), [](float value) { return std::isfinite(value); }), source,
          ": the image holds NaN, or a value too large for float32");
  }
  if (photometric == PHOTOMETRIC_MINISWHITE && !image.has_own_scale) {
    const Array grey = pixels.slice(2, 0, 1);
    grey.copy_from(core::binary(core::Binary::sub, Array::full({}, 255, float32), grey.to(float32)).to(pixels.dtype()));
  }
  find_alpha(tiff, image);
  return image;
}

// libtiff converts all else to RGBA: palettes, single bits, YCbCr and CMYK.
Decoded read_converted(const TiffReader& tiff, Index height, Index width, int orientation, Index colours) {
  const Array pixels = Array::empty({height, width, 4}, uint8);
  tiff.check_whole(
      TIFFReadRGBAImageOriented(tiff.get(), static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height),
                                static_cast<std::uint32_t*>(pixels.writable_bytes()), orientation, 1) != 0);
  return {.pixels = pixels.slice(2, 3 - colours, 4).contiguous(), .is_premultiplied = true};
}

}  // namespace

Decoded decode_tiff(std::string_view source, std::string_view bytes) {
  const TiffReader tiff(source, bytes);
  const Index height = tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  const Index width = tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  check_image_size(source, height, width);
  const int photometric = tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const Index colours = photometric <= PHOTOMETRIC_MINISBLACK ? 1 : 3;
  const Index samples = tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const Index bits = tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int orientation = std::clamp<int>(tiff.field<std::uint16_t>(TIFFTAG_ORIENTATION), 1, 8);

  const bool is_plain =
      photometric <= PHOTOMETRIC_RGB && samples >= colours && (bits == 8 || bits == 16 || bits == 32 || bits == 64);
  check(is_plain || samples <= (colours == 1 ? 1 : 4), source, ": a TIFF of ", samples,
        " bands must be marked as grey or RGB, and have 8, 16, 32 or 64 bits in each");
  Decoded image = is_plain ? read_plain(source, tiff, {height, width, samples, bits / 8}, photometric)
                           : read_converted(tiff, height, width, orientation, colours);
  image.orientation = orientation;
  return image;
}

}  // namespace tarn::formats
#else
namespace tarn::formats {

Decoded decode_tiff(std::string_view source, std::string_view) { fail_without(source, "TIFF", "libtiff"); }

}  // namespace tarn::formats
#endif
