// Where Resize takes each output from. Import runs these taps, and export recognises its own among them.
#pragma once

#include <tarn/core/resample.hpp>

namespace tarn::onnx {

/// The attributes of Resize, under ONNX's names.
struct Resizing {
  std::string mode = "nearest", coordinates = "half_pixel", rounding = "round_prefer_floor";
  double cubic_a = -0.75, extrapolation = 0;
  bool antialias = false, exclude_outside = false;
  /// With align_corners and a scale, ONNX 1.22 spreads the outputs over the length before it is rounded down, and
  /// PyTorch over the real one.
  bool aligns_real_corners = false;

  /// One axis, of which the part from `start` to `end` counts for tf_crop_and_resize.
  struct Line {
    Index inputs, outputs;
    double scale, start = 0, end = 1;
  };
  core::Taps taps(const Line& line) const;

 private:
  double position(const Line& line, Index output) const;
  double nearest(double at) const;
  double weight(double distance) const;
};

}  // namespace tarn::onnx
