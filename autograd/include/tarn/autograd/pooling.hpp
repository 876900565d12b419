// The pooling functions. Each takes (N, C, spatial...) or (C, spatial...) and keeps the layout; docs/pooling.md has the
// formulas. All take float32 and float64, and those that pick a maximum or unpool also int64 and uint8.
#pragma once

#include <tarn/autograd/pooler.hpp>

namespace tarn {

/// The maximum of each sliding window. The first of equal values wins, and the last NaN.
inline Tensor max_pool1d(const Tensor& x, const Size& kernel, const MaxPoolOptions& options = {}) {
  return Pooler::max("max_pool1d", 1, kernel, options)(x);
}
inline Tensor max_pool2d(const Tensor& x, const Size& kernel, const MaxPoolOptions& options = {}) {
  return Pooler::max("max_pool2d", 2, kernel, options)(x);
}
inline Tensor max_pool3d(const Tensor& x, const Size& kernel, const MaxPoolOptions& options = {}) {
  return Pooler::max("max_pool3d", 3, kernel, options)(x);
}
/// The same with plain numbers in PyTorch's order.
Tensor max_pool1d(const Tensor& x, const Size& kernel, std::integral auto stride, Index padding = 0) {
  return max_pool1d(x, kernel, {.stride = stride, .padding = padding});
}
Tensor max_pool2d(const Tensor& x, const Size& kernel, std::integral auto stride, Index padding = 0) {
  return max_pool2d(x, kernel, {.stride = stride, .padding = padding});
}
Tensor max_pool3d(const Tensor& x, const Size& kernel, std::integral auto stride, Index padding = 0) {
  return max_pool3d(x, kernel, {.stride = stride, .padding = padding});
}
/// The maxima, and their row-major positions in each plane of the input.
inline ValuesAndIndices max_pool1d_with_indices(const Tensor& x, const Size& kernel,
                                                const MaxPoolOptions& options = {}) {
  return Pooler::max("max_pool1d", 1, kernel, options).with_indices(x);
}
inline ValuesAndIndices max_pool2d_with_indices(const Tensor& x, const Size& kernel,
                                                const MaxPoolOptions& options = {}) {
  return Pooler::max("max_pool2d", 2, kernel, options).with_indices(x);
}
inline ValuesAndIndices max_pool3d_with_indices(const Tensor& x, const Size& kernel,
                                                const MaxPoolOptions& options = {}) {
  return Pooler::max("max_pool3d", 3, kernel, options).with_indices(x);
}

/// The mean of each sliding window.
inline Tensor avg_pool1d(const Tensor& x, const Size& kernel, const AvgPoolOptions& options = {}) {
  return Pooler::avg("avg_pool1d", 1, kernel, options)(x);
}
inline Tensor avg_pool2d(const Tensor& x, const Size& kernel, const AvgPoolOptions& options = {}) {
  return Pooler::avg("avg_pool2d", 2, kernel, options)(x);
}
inline Tensor avg_pool3d(const Tensor& x, const Size& kernel, const AvgPoolOptions& options = {}) {
  return Pooler::avg("avg_pool3d", 3, kernel, options)(x);
}
/// The same with plain numbers in PyTorch's order.
Tensor avg_pool1d(const Tensor& x, const Size& kernel, std::integral auto stride, Index padding = 0) {
  return avg_pool1d(x, kernel, {.stride = stride, .padding = padding});
}
Tensor avg_pool2d(const Tensor& x, const Size& kernel, std::integral auto stride, Index padding = 0) {
  return avg_pool2d(x, kernel, {.stride = stride, .padding = padding});
}
Tensor avg_pool3d(const Tensor& x, const Size& kernel, std::integral auto stride, Index padding = 0) {
  return avg_pool3d(x, kernel, {.stride = stride, .padding = padding});
}

/// (sum of x^p)^(1/p) over each sliding window, for any p but 0 and NaN.
inline Tensor lp_pool1d(const Tensor& x, double p, const Size& kernel, const LPPoolOptions& options = {}) {
  return Pooler::lp("lp_pool1d", 1, p, kernel, options)(x);
}
inline Tensor lp_pool2d(const Tensor& x, double p, const Size& kernel, const LPPoolOptions& options = {}) {
  return Pooler::lp("lp_pool2d", 2, p, kernel, options)(x);
}
inline Tensor lp_pool3d(const Tensor& x, double p, const Size& kernel, const LPPoolOptions& options = {}) {
  return Pooler::lp("lp_pool3d", 3, p, kernel, options)(x);
}

/// The maxima of windows that give `output_size`, in which `keep` leaves an axis as it is.
inline Tensor adaptive_max_pool1d(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_max("adaptive_max_pool1d", 1, output_size)(x);
}
inline Tensor adaptive_max_pool2d(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_max("adaptive_max_pool2d", 2, output_size)(x);
}
inline Tensor adaptive_max_pool3d(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_max("adaptive_max_pool3d", 3, output_size)(x);
}
inline ValuesAndIndices adaptive_max_pool1d_with_indices(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_max("adaptive_max_pool1d", 1, output_size).with_indices(x);
}
inline ValuesAndIndices adaptive_max_pool2d_with_indices(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_max("adaptive_max_pool2d", 2, output_size).with_indices(x);
}
inline ValuesAndIndices adaptive_max_pool3d_with_indices(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_max("adaptive_max_pool3d", 3, output_size).with_indices(x);
}

/// The means of the same windows.
inline Tensor adaptive_avg_pool1d(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_avg("adaptive_avg_pool1d", 1, output_size)(x);
}
inline Tensor adaptive_avg_pool2d(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_avg("adaptive_avg_pool2d", 2, output_size)(x);
}
inline Tensor adaptive_avg_pool3d(const Tensor& x, const Size& output_size) {
  return Pooler::adaptive_avg("adaptive_avg_pool3d", 3, output_size)(x);
}

/// The maxima of windows at random steps, which shrink the input by any factor.
inline Tensor fractional_max_pool2d(const Tensor& x, const Size& kernel, const FractionalMaxPoolOptions& options) {
  return Pooler::fractional_max("fractional_max_pool2d", 2, kernel, options)(x);
}
inline Tensor fractional_max_pool3d(const Tensor& x, const Size& kernel, const FractionalMaxPoolOptions& options) {
  return Pooler::fractional_max("fractional_max_pool3d", 3, kernel, options)(x);
}
inline ValuesAndIndices fractional_max_pool2d_with_indices(const Tensor& x, const Size& kernel,
                                                           const FractionalMaxPoolOptions& options) {
  return Pooler::fractional_max("fractional_max_pool2d", 2, kernel, options).with_indices(x);
}
inline ValuesAndIndices fractional_max_pool3d_with_indices(const Tensor& x, const Size& kernel,
                                                           const FractionalMaxPoolOptions& options) {
  return Pooler::fractional_max("fractional_max_pool3d", 3, kernel, options).with_indices(x);
}

/// For `windows1d` to `windows3d`. All but `fill` are as for max pooling.
struct WindowOptions {
  Size stride{};
  NameTheOptions by_name{};
  Padding padding = 0;
  Size dilation = 1;
  bool ceil_mode = false;
  double fill = 0;  ///< The value of taps outside the input.
};

/// The taps of each sliding window along a new last axis, in row-major order: (N, C, out sizes..., taps). Any
/// reduction over that axis is a pooling layer.
Tensor windows1d(const Tensor& x, const Size& kernel, const WindowOptions& options = {});
Tensor windows2d(const Tensor& x, const Size& kernel, const WindowOptions& options = {});
Tensor windows3d(const Tensor& x, const Size& kernel, const WindowOptions& options = {});

/// For `unfold` and `fold`.
struct FoldOptions {
  Size dilation = 1;
  NameTheOptions by_name{};
  Padding padding = 0;
  Size stride = 1;
};

/// The patches of images (N, C, H, W) as columns: (N, C * taps, patches).
Tensor unfold(const Tensor& x, const Size& kernel, const FoldOptions& options = {});
/// Such columns as images of `output_size` again. Where patches overlap, they add up.
Tensor fold(const Tensor& x, const Size& output_size, const Size& kernel, const FoldOptions& options = {});

/// Zeros, but for each value of `x` at its index. The last of equal indices wins.
inline Tensor max_unpool1d(const Tensor& x, const Tensor& indices, const Size& kernel,
                           const MaxUnpoolOptions& options = {}) {
  return Unpooler("max_unpool1d", 1, kernel, options)(x, indices);
}
inline Tensor max_unpool2d(const Tensor& x, const Tensor& indices, const Size& kernel,
                           const MaxUnpoolOptions& options = {}) {
  return Unpooler("max_unpool2d", 2, kernel, options)(x, indices);
}
inline Tensor max_unpool3d(const Tensor& x, const Tensor& indices, const Size& kernel,
                           const MaxUnpoolOptions& options = {}) {
  return Unpooler("max_unpool3d", 3, kernel, options)(x, indices);
}

}  // namespace tarn
