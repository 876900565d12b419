#pragma once

#include <zlib.h>

#include "formats.hpp"

namespace tarn::formats {

/// Unpacks gzip a piece at a time, so that a header can say how much more to expect.
class Inflater {
 public:
  /// `bytes` must outlive this. Errors name `source`.
  Inflater(std::string_view source, std::string_view bytes);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// The next `count` bytes, or fewer at the end. It takes no memory for more than can be there.
  std::string read(Index count);
  /// The last `count` bytes. Throws if more follow, or the checksum is wrong.
  std::string read_last(Index count);

 private:
  std::string source_;
  std::string_view rest_;
  z_stream stream_{};
  bool ended_ = false;
};

}  // namespace tarn::formats
