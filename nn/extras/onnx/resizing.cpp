#include "resizing.hpp"

#include <cmath>

namespace tarn::onnx {

double Resizing::position(const Line& line, Index output) const {
  const auto o = static_cast<double>(output);
  const auto last = static_cast<double>(line.inputs - 1);
  const auto steps = static_cast<double>(line.outputs - 1);
  if (coordinates == "asymmetric") return o / line.scale;
  if (coordinates == "tf_half_pixel_for_nn") return (o + 0.5) / line.scale;
  if (coordinates == "align_corners")
    return steps > 0 ? o * last / (aligns_real_corners ? steps : (last + 1) * line.scale - 1) : 0;
  if (coordinates == "tf_crop_and_resize")
    return line.start * last + (line.end - line.start) * last * (steps > 0 ? o / steps : 0.5);
  if (coordinates == "pytorch_half_pixel" && steps == 0) return 0;
  const double lost_by_rounding = last + 1 - (steps + 1) / line.scale;
  return (o + 0.5) / line.scale - 0.5 + (coordinates == "half_pixel_symmetric" ? lost_by_rounding / 2 : 0);
}

double Resizing::nearest(double at) const {
  at =
      static_cast<float>(at);  // A scale is a float32, so a position that should be whole is only so to that precision.
  if (rounding == "floor") return std::floor(at);
  if (rounding == "ceil") return std::ceil(at);
  return rounding == "round_prefer_ceil" ? std::floor(at + 0.5) : std::ceil(at - 0.5);
}

// The triangle, or Keys's cubic.
double Resizing::weight(double distance) const {
  const double d = std::abs(distance);
  if (mode == "linear") return std::max(1 - d, 0.0);
  if (d <= 1) return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
  return d < 2 ? cubic_a * (((d - 5) * d + 8) * d - 4) : 0;
}

core::Taps Resizing::taps(const Line& line) const {
  const Index last = line.inputs - 1;
  const double stretch = antialias ? std::max(1 / line.scale, 1.0) : 1;
  check(stretch <= 2 * static_cast<double>(line.inputs), "the scale ", line.scale, " is too small for ", line.inputs,
        " cells");
  const auto reach = static_cast<Index>(std::ceil((mode == "cubic" ? 2 : 1) * stretch));
  core::Taps taps(line.inputs, line.outputs, Shape{2 * reach, line.outputs}.numel(), extrapolation);
  for (Index output = 0; output < line.outputs; ++output, taps.next_output()) {
    const double at = position(line, output);
    if (coordinates == "tf_crop_and_resize" && !(at >= 0 && at <= static_cast<double>(last))) continue;
    check(std::abs(at) < 1e15, "the scale ", line.scale, " does not suit ", line.outputs, " outputs");
    if (mode == "nearest") {
      taps.add(std::clamp<Index>(static_cast<Index>(nearest(at)), 0, last), 1);
      continue;
    }
    const Index first = static_cast<Index>(std::floor(at)) - reach + 1;
    const auto share = [&](Index i) {
      return exclude_outside && (i < 0 || i > last) ? 0 : weight((static_cast<double>(i) - at) / stretch);
    };
    double total = 0;
    for (Index i = first; i < first + 2 * reach; ++i) total += share(i);
    for (Index i = first; i < first + 2 * reach; ++i) taps.add(std::clamp<Index>(i, 0, last), share(i) / total);
  }
  return taps;
}

}  // namespace tarn::onnx
