#pragma once

#include <tarn/core/shape.hpp>

#include <zlib.h>
#include <string>

namespace tarn::core {

/// Unpacks compressed bytes a piece at a time, so that a header can say how much more to expect.
class Inflater {
 public:
  enum class Format { gzip, raw };

  /// `bytes` must outlive this. Errors name `source`.
  Inflater(std::string_view source, std::string_view bytes, Format format);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  static bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

  /// The next `count` bytes, or fewer at the end. Memory grows with what is really there, not with `count`.
  std::string read(Index count);
  /// The last `count` bytes. Throws if more follow, or the checksum is wrong.
  std::string read_last(Index count);

 private:
  std::string source_;
  std::string_view rest_;
  z_stream stream_{};
  Format format_;
  bool ended_ = false;
};

}  // namespace tarn::core
