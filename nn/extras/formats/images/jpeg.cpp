#include "codecs.hpp"

#ifdef TARN_HAS_JPEG
#include <csetjmp>
#include <cstdio>

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

namespace tarn::formats {
namespace {

// Like libpng, libjpeg leaves a failed call by longjmp.
class JpegReader {
 public:
  explicit JpegReader(std::string_view source) : source_(source) {
    jpeg.err = jpeg_std_error(&errors_);
    jpeg.client_data = this;
    errors_.error_exit = on_error;
    // libjpeg only warns when it makes up pixels for data that is not there.
    errors_.emit_message = [](j_common_ptr state, int) {
      const int code = state->err->msg_code;
      if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
        on_error(state);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  template <class Calls>
  void attempt(Calls calls) {
    if (setjmp(escape_) != 0) fail(source_, ": the JPEG is damaged or cut off: ", message_.data());
    calls();
  }

  jpeg_decompress_struct jpeg{};

 private:
  static void on_error(j_common_ptr state) {
    auto& self = *static_cast<JpegReader*>(state->client_data);
    state->err->format_message(state, self.message_.data());
    std::longjmp(self.escape_, 1);
  }

  std::string_view source_;
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

// Files store CMYK inverted, as Adobe's programs do, so each colour is a product.
Array rgb_from_cmyk(const Array& pixels) {
  Array rgb = Array::empty({pixels.size(0), pixels.size(1), 3}, uint8);
  auto* out = rgb.writable<std::uint8_t>();
  for (const auto* in = pixels.data<std::uint8_t>(), *end = in + pixels.numel(); in != end; in += 4) {
    for (int c = 0; c < 3; ++c) *out++ = static_cast<std::uint8_t>((in[c] * in[3] + 127) / 255);
  }
  return rgb;
}

}  // namespace

Decoded decode_jpeg(std::string_view source, std::string_view bytes, Index least_side) {
  JpegReader reader(source);
  jpeg_decompress_struct& jpeg = reader.jpeg;
  reader.attempt([&] {
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<unsigned long>(bytes.size()));
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
  });
  Index height = jpeg.image_height;
  Index width = jpeg.image_width;
  check_image_size(source, height, width);
  // Huffman coding takes at least a bit for each block of 8x8.
  check(jpeg.arith_code != 0 || height * width <= 512 * std::ssize(bytes), source, ": ", bytes.size(),
        " bytes cannot hold a JPEG of ", width, 'x', height, "; the file is cut off");
  std::string exif;
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr && exif.empty(); marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif") && data.size() > 6) exif = data.substr(6);
  }
  jpeg.scale_num = jpeg.scale_denom = 1;
  while (least_side > 0 && jpeg.scale_denom < 8 &&
         std::min(height, width) / (2 * Index{jpeg.scale_denom}) >= least_side)
    jpeg.scale_denom *= 2;
  reader.attempt([&] { jpeg_start_decompress(&jpeg); });
  height = jpeg.output_height;
  width = jpeg.output_width;
  const Index channels = jpeg.output_components;
  check(channels == 1 || channels == 3 || channels == 4, source,
        ": a JPEG must be grey, colour or CMYK, but this one has ", channels, " components");
  const Array pixels = Array::empty({height, width, channels}, uint8);
  auto* out = pixels.writable<std::uint8_t>();
  reader.attempt([&] {
    while (jpeg.output_scanline < jpeg.output_height) {
      JSAMPROW row = out + jpeg.output_scanline * width * channels;
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
  });
  return {channels == 4 ? rgb_from_cmyk(pixels) : pixels, exif_orientation(exif)};
}

}  // namespace tarn::formats
#else
namespace tarn::formats {

Decoded decode_jpeg(std::string_view source, std::string_view, Index) { fail_without(source, "JPEG", "libjpeg"); }

}  // namespace tarn::formats
#endif
