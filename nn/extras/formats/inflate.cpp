#include "inflate.hpp"

namespace tarn::formats {

Inflater::Inflater(std::string_view source, std::string_view bytes) : source_(source), rest_(bytes) {
  constexpr int with_gzip_header = MAX_WBITS + 16;
  check(inflateInit2(&stream_, with_gzip_header) == Z_OK, source, ": out of memory");
}

std::string Inflater::read(Index count) try {
  constexpr Index piece = 1 << 16;
  std::string out;
  if (count <= best_deflate_ratio * std::ssize(rest_)) out.reserve(static_cast<std::size_t>(count));
  while (std::ssize(out) < count && !ended_) {
    const std::size_t filled = out.size();
    const auto offered = static_cast<uInt>(std::min<Index>(std::ssize(rest_), piece));
    stream_.avail_out = static_cast<uInt>(std::min(count - std::ssize(out), piece));
    out.resize(filled + stream_.avail_out);
    stream_.next_out = reinterpret_cast<Bytef*>(out.data() + filled);
    stream_.next_in = reinterpret_cast<const Bytef*>(rest_.data());
    stream_.avail_in = offered;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    rest_.remove_prefix(offered - stream_.avail_in);
    out.resize(out.size() - stream_.avail_out);
    check(status != Z_BUF_ERROR, source_, ": the compressed data ends early; the file is cut off");
    check(status == Z_OK || status == Z_STREAM_END, source_, ": the compressed data is damaged (",
          stream_.msg != nullptr ? stream_.msg : zError(status), ")");
    // A gzip file may be several joined together.
    if (status == Z_STREAM_END) ended_ = !is_gzip(rest_) || inflateReset(&stream_) != Z_OK;
  }
  return out;
} catch (const std::bad_alloc&) {
  fail(source_, ": out of memory while unpacking");
}

std::string Inflater::read_last(Index count) {
  std::string out = read(count);
  check(read(1).empty(), source_, ": the compressed data expands past its declared size of ", count, " bytes");
  return out;
}

SharedBytes gunzip(std::string_view source, std::string_view bytes) {
  return core::spool(source, [&](const core::Write& write) {
    Inflater inflater(source, bytes);
    for (std::string piece; !(piece = inflater.read(1 << 16)).empty();) write(piece);
  });
}

std::string gunzip_start(std::string_view source, std::string_view bytes, Index most) {
  return Inflater(source, bytes).read(most);
}

}  // namespace tarn::formats
