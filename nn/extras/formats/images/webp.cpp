#include "codecs.hpp"

#ifdef TARN_HAS_WEBP
#include <webp/decode.h>
#include <webp/demux.h>

namespace tarn::formats {

Decoded decode_webp(std::string_view source, std::string_view bytes) {
  const auto check_whole = [&](bool ok) { check(ok, source, ": the WebP is damaged or cut off"); };
  const WebPData file{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&file), WebPDemuxDelete);
  WebPIterator first{};
  check_whole(chunks != nullptr && WebPDemuxGetFrame(chunks.get(), 1, &first) != 0);
  const Index height = WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT);
  const Index width = WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH);
  check_image_size(source, height, width);

  // The first frame of an animation may cover only a part of the canvas, and the rest is transparent.
  const bool fills_canvas = first.height == height && first.width == width;
  const Array pixels =
      fills_canvas ? Array::empty({height, width, 4}, uint8) : Array::full({height, width, 4}, 0, uint8);
  const Index corner = (first.y_offset * width + first.x_offset) * 4;
  check_whole(WebPDecodeRGBAInto(first.fragment.bytes, first.fragment.size, pixels.writable<std::uint8_t>() + corner,
                                 static_cast<std::size_t>(pixels.numel() - corner),
                                 static_cast<int>(4 * width)) != nullptr);
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) == 0) return {pixels};
  std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  if (exif.starts_with("Exif") && exif.size() > 6) exif.remove_prefix(6);
  return {pixels, exif_orientation(exif)};
}

}  // namespace tarn::formats
#else
namespace tarn::formats {

Decoded decode_webp(std::string_view source, std::string_view) { fail_without(source, "WebP", "libwebp"); }

}  // namespace tarn::formats
#endif
