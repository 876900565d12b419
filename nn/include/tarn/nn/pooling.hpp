// The twenty pooling layers: seven templates on the rank. Each takes (N, C, spatial...) or (C, spatial...) and keeps
// its layout. The options are in autograd/pooler.hpp, and the formulas in docs/pooling.md.
#pragma once

#include <tarn/autograd/pooler.hpp>
#include <tarn/nn/containers.hpp>

namespace tarn::detail {

// Of all that a pair of braces could initialise, C++ prefers a list.
using SizeList = std::initializer_list<Size>;

inline Size one_size(SizeList parts) {
  Size whole;
  for (const Size& part : parts) {
    for (const Index value : part.values) whole.values.push_back(value);
  }
  return whole;
}

}  // namespace tarn::detail

namespace tarn::nn {

/// What all pooling layers but unpooling are.
class Pool : public Layer {
 public:
  TARN_DECLARE_SPECIAL_MEMBERS(Pool);
  Tensor forward(const Tensor& x) const override;
  Shape output_shape(const Shape& input) const override;
  std::string describe() const override;

 protected:
  explicit Pool(Pooler pooler);
  Pooler pooler_;

 private:
  bool can_become(const Module& other) const override;
};

/// A pooling layer that can say where its maxima were.
class PoolWithIndices : public Pool {
 public:
  /// The values, and their row-major positions in each plane of the input.
  ValuesAndIndices forward_with_indices(const Tensor& x) const;

 protected:
  using Pool::Pool;
};

/// The maximum of each sliding window. The first of equal values wins, and NaN beats all.
template <int Rank>
struct MaxPool : PoolWithIndices {
  explicit MaxPool(const Size& kernel, const MaxPoolOptions& options = {})
      : PoolWithIndices(Pooler::max(text("MaxPool", Rank, 'd'), Rank, kernel, options)) {}
  /// With plain numbers in PyTorch's order, as in `MaxPool2d(3, 2, 1)`.
  MaxPool(const Size& kernel, std::integral auto stride, Index padding = 0)
      : MaxPool(kernel, {.stride = stride, .padding = padding}) {}
  /// `MaxPool2d({3, 2})` has a kernel of 3x2. Without this, it could also be a copy of `MaxPool2d{3, 2}`.
  template <std::same_as<detail::SizeList> List = detail::SizeList>
  explicit MaxPool(List kernel) : MaxPool(detail::one_size(kernel)) {}
};

/// The mean of each sliding window.
template <int Rank>
struct AvgPool : Pool {
  explicit AvgPool(const Size& kernel, const AvgPoolOptions& options = {})
      : Pool(Pooler::avg(text("AvgPool", Rank, 'd'), Rank, kernel, options)) {}
  /// With plain numbers in PyTorch's order.
  AvgPool(const Size& kernel, std::integral auto stride, Index padding = 0)
      : AvgPool(kernel, {.stride = stride, .padding = padding}) {}
  /// With a kernel size in braces, as for MaxPool.
  template <std::same_as<detail::SizeList> List = detail::SizeList>
  explicit AvgPool(List kernel) : AvgPool(detail::one_size(kernel)) {}
};

/// (sum of x^p)^(1/p) over each sliding window, for any p but 0 and NaN.
template <int Rank>
struct LPPool : Pool {
  LPPool(double norm_type, const Size& kernel, const LPPoolOptions& options = {})
      : Pool(Pooler::lp(text("LPPool", Rank, 'd'), Rank, norm_type, kernel, options)) {}
  /// With a plain number for the stride.
  LPPool(double norm_type, const Size& kernel, std::integral auto stride)
      : LPPool(norm_type, kernel, {.stride = stride}) {}
};

/// The maxima of windows that give `output_size` for any input. `keep` leaves an axis as it is.
template <int Rank>
struct AdaptiveMaxPool : PoolWithIndices {
  explicit AdaptiveMaxPool(const Size& output_size)
      : PoolWithIndices(Pooler::adaptive_max(text("AdaptiveMaxPool", Rank, 'd'), Rank, output_size)) {}
};

/// The means of windows that give `output_size` for any input. `keep` leaves an axis as it is.
template <int Rank>
struct AdaptiveAvgPool : Pool {
  explicit AdaptiveAvgPool(const Size& output_size)
      : Pool(Pooler::adaptive_avg(text("AdaptiveAvgPool", Rank, 'd'), Rank, output_size)) {}
};

/// The maxima of windows at random steps, which shrink the input by any factor.
template <int Rank>
struct FractionalMaxPool : PoolWithIndices {
  FractionalMaxPool(const Size& kernel, const FractionalMaxPoolOptions& options)
      : PoolWithIndices(Pooler::fractional_max(text("FractionalMaxPool", Rank, 'd'), Rank, kernel, options)) {}
};

/// Puts values back where max pooling found them. It needs their indices, so `forward` with one argument throws.
template <int Rank>
class MaxUnpool : public Layer {
 public:
  explicit MaxUnpool(const Size& kernel, const MaxUnpoolOptions& options = {})
      : unpooler_(text("MaxUnpool", Rank, 'd'), Rank, kernel, options) {}
  /// With plain numbers in PyTorch's order.
  MaxUnpool(const Size& kernel, std::integral auto stride, Index padding = 0)
      : MaxUnpool(kernel, {.stride = stride, .padding = padding}) {}
  /// With a kernel size in braces, as for MaxPool.
  template <std::same_as<detail::SizeList> List = detail::SizeList>
  explicit MaxUnpool(List kernel) : MaxUnpool(detail::one_size(kernel)) {}

  /// Zeros, but for each value at its index.
  Tensor forward(const Tensor& x, const Tensor& indices, const OutputSize& output_size = {}) const {
    return unpooler_(x, indices, output_size);
  }
  /// `forward` and then the hooks.
  Tensor operator()(const Tensor& x, const Tensor& indices, const OutputSize& output_size = {}) const {
    return call(x, [&](Tensor& y) { y = forward(x, indices, output_size); });
  }
  Tensor forward(const Tensor& x) const override { return forward(x, Tensor()); }
  Shape output_shape(const Shape& input) const override { return unpooler_.output_shape(input); }
  std::string describe() const override { return text(unpooler_.rule().op(), '(', unpooler_.rule().describe(), ')'); }

 private:
  Unpooler unpooler_;
};

/// PyTorch's names for the twenty.
using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;
using MaxPool3d = MaxPool<3>;
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;
using AvgPool3d = AvgPool<3>;
using LPPool1d = LPPool<1>;
using LPPool2d = LPPool<2>;
using LPPool3d = LPPool<3>;
using AdaptiveMaxPool1d = AdaptiveMaxPool<1>;
using AdaptiveMaxPool2d = AdaptiveMaxPool<2>;
using AdaptiveMaxPool3d = AdaptiveMaxPool<3>;
using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;
using FractionalMaxPool2d = FractionalMaxPool<2>;
using FractionalMaxPool3d = FractionalMaxPool<3>;
using MaxUnpool1d = MaxUnpool<1>;
using MaxUnpool2d = MaxUnpool<2>;
using MaxUnpool3d = MaxUnpool<3>;

/// How a level of a pyramid pools.
enum class PoolMode { max, avg };

/// For `SpatialPyramidPool2d`.
struct SpatialPyramidOptions {
  PoolMode mode = PoolMode::max;
};

/// Adaptive pooling to each of several sizes, flattened and joined: (N, C, H, W) gives (N, C * the sum of the levels'
/// cells) for any H and W. A level is one size or two, as in `{1, 2, {3, 4}}`.
class SpatialPyramidPool2d : public Layer {
 public:
  explicit SpatialPyramidPool2d(const std::vector<Size>& levels, const SpatialPyramidOptions& options = {});
  explicit SpatialPyramidPool2d(std::initializer_list<Size> levels, const SpatialPyramidOptions& options = {})
      : SpatialPyramidPool2d(std::vector(levels), options) {}
  Tensor forward(const Tensor& x) const override;
  Shape output_shape(const Shape& input) const override;
  std::string describe() const override { return description_; }

 private:
  std::vector<Pooler> levels_;
  std::string description_;
};

}  // namespace tarn::nn
