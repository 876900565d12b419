#pragma once

#include <tarn/core/shape.hpp>

#include <cstdint>
#include <string>

namespace tarn {

/// The bytes of a pixel, in their order. A fourth one is passed over.
enum class PixelFormat { grey, rgb, bgr, rgba, bgra };

/// A picture in an application's own memory, as a camera or OpenCV gives it: row after row, from the top.
struct Frame {
  const std::uint8_t* pixels;
  Index width, height;
  PixelFormat format;
  Index row_stride = 0;  ///< Bytes from one row to the next. 0 says that there is no gap.
};

/// One of a model's outputs.
struct NamedValue {
  std::string name;
  double value;    ///< A probability, or a measurement.
  bool is_chosen;  ///< It is the class that is decided on, or a tag that reaches its threshold.
};

}  // namespace tarn
