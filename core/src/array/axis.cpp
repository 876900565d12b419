#include <tarn/core/windows.hpp>

#include <numeric>

namespace tarn::core {
namespace {

// The cells of `fine` that cell i of `coarse` overlaps, when both cover the same line.
Window overlap(Index i, Index coarse, Index fine) {
  const Index first = i * fine / coarse;
  return {first, ceil_div((i + 1) * fine, coarse) - first};
}

}  // namespace

Window Axis::window(Index o) const {
  if (kind == WindowKind::adaptive) return overlap(o, output, input);
  const Index start = o * stride - before;
  if (start >= 0 && start + span() <= input) return {start, kernel};
  const Index skipped = start < 0 ? ceil_div(-start, dilation) : 0;
  const Index end = std::min(kernel, ceil_div(input - start, dilation));
  return {start + skipped * dilation, std::max<Index>(end - skipped, 0)};
}

Index Axis::padded_count(Index o) const {
  if (kind == WindowKind::adaptive) return window(o).count;
  const Index room = input + after - (o * stride - before);
  return room >= span() ? kernel : ceil_div(room, dilation);
}

Window Axis::covering(Index i) const {
  if (kind == WindowKind::adaptive) return overlap(i, input, output);
  const Index padded = i + before;
  const Index last = std::min(output - 1, padded / stride);
  Index first = std::max<Index>(ceil_div(padded - span() + 1, stride), 0);
  if (dilation == 1) return {first, std::max<Index>(last - first + 1, 0)};
  // Skip the windows that reach across i but have no tap on it.
  while (first <= last) {
    const Index miss = (padded - first * stride) % dilation;
    if (miss == 0) return {first, (last - first) / covering_step() + 1};
    first += ceil_div(miss, stride);
  }
  return {};
}

Index Axis::covering_step() const { return dilation / std::gcd(stride, dilation); }

bool Geometry::overlaps() const {
  return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) {
    return axis.output > 1 && (axis.kind != WindowKind::sliding || axis.span() > axis.stride);
  });
}

}  // namespace tarn::core
