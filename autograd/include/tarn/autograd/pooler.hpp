// Pooling with checked arguments. The functions of pooling.hpp and the layers are thin names over this.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/pooling.hpp>
#include <tarn/core/special_members.hpp>

namespace tarn {

// Options are in PyTorch's order, with tarn's own after them.

/// For max pooling. An unset stride is the kernel size, and padding never wins.
struct MaxPoolOptions {
  Size stride{};
  NameTheOptions by_name{};
  Padding padding = 0;
  Size dilation = 1;
  bool ceil_mode = false;  ///< Round the output size up, and so keep a last window that overhangs.
};

/// For average pooling. An unset stride is the kernel size.
struct AvgPoolOptions {
  Size stride{};
  NameTheOptions by_name{};
  Padding padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;            ///< Count taps in the padding for the divisor.
  std::optional<Index> divisor_override{};  ///< Divide by this instead. Not 0.
  Size dilation = 1;
};

/// For LP pooling. An unset stride is the kernel size, and padding adds nothing to a sum.
struct LPPoolOptions {
  Size stride{};
  NameTheOptions by_name{};
  bool ceil_mode = false;
  Padding padding = 0;
  Size dilation = 1;
  bool absolute = false;        ///< Use |x| for odd p too, which gives the true norm.
  bool rescale_partial = true;  ///< Scale up the sum of a window that ceil mode cut short, as PyTorch does.
};

/// For fractional max pooling.
struct FractionalMaxPoolOptions {
  Size output_size{};  ///< Exactly one of this and `output_ratio`.
  NameTheOptions by_name{};
  Ratio output_ratio{};
  Tensor random_samples{};  ///< (N, C, axes) in [0, 1), with columns (W, H) or (D, H, W). Drawn anew if undefined.
  Sequence sequence = Sequence::pseudorandom;
  bool overlap = true;              ///< If false, each region runs up to the next one's start.
  bool share_channels = false;      ///< One sample for all channels.
  bool deterministic_eval = false;  ///< For a layer in eval mode, all samples are 0.5.
};

/// What unpooling gives: the spatial sizes or the whole shape. In 1d it may be one number without braces.
struct OutputSize : Shape {
  using Shape::Shape;
  OutputSize() = default;
  OutputSize(const Shape& sizes) : Shape(sizes) {}
  OutputSize(Index length) : Shape{length} {}
};

/// For unpooling: the arguments of the pooling that it undoes.
struct MaxUnpoolOptions {
  Size stride{};
  NameTheOptions by_name{};
  Padding padding = 0;
  OutputSize output_size{};  ///< Any size that holds every index will do.
  Size dilation = 1;
};

/// A window rule and a reducer. Input is (N, C, spatial...) or (C, spatial...), with any strides, and the result keeps
/// its layout. Each factory throws if its arguments could fit no input, and every error starts with `op`.
class Pooler {
 public:
  /// As `max_pool2d`, for `rank` spatial axes.
  static Pooler max(std::string op, int rank, const Size& kernel, const MaxPoolOptions& options);
  /// As `avg_pool2d`.
  static Pooler avg(std::string op, int rank, const Size& kernel, const AvgPoolOptions& options);
  /// As `lp_pool2d`.
  static Pooler lp(std::string op, int rank, double p, const Size& kernel, const LPPoolOptions& options);
  /// As `adaptive_max_pool2d`.
  static Pooler adaptive_max(std::string op, int rank, const Size& output_size);
  /// As `adaptive_avg_pool2d`.
  static Pooler adaptive_avg(std::string op, int rank, const Size& output_size);
  /// As `fractional_max_pool2d`.
  static Pooler fractional_max(const std::string& op, int rank, const Size& kernel,
                               const FractionalMaxPoolOptions& options);

  TARN_DECLARE_SPECIAL_MEMBERS(Pooler);

  /// `training` matters only to `deterministic_eval`.
  Tensor operator()(const Tensor& x, bool training = true) const { return run(x, false, training).values; }
  /// For the max reducers. Indices are row-major positions in each plane of the input.
  ValuesAndIndices with_indices(const Tensor& x, bool training = true) const { return run(x, true, training); }

  /// Whether `training` matters.
  bool depends_on_mode() const { return fractional_.deterministic_eval; }

  /// The shape of the result, from the geometry alone. Throws if the windows do not fit.
  Shape output_shape(const Shape& input) const { return rule_.on(input).result_shape(); }
  /// The name, the norm type and the windows.
  std::string describe() const;

 private:
  enum class Kind { max, fractional_max, avg, lp };

  Pooler(core::WindowRule rule, Kind kind) : rule_(std::move(rule)), kind_(kind) {}
  ValuesAndIndices run(const Tensor& x, bool wants_indices, bool training) const;
  Tensor samples(const Tensor& x, bool training) const;

  core::WindowRule rule_;
  Kind kind_;
  core::Divisor divisor_{};
  core::Power power_{};
  FractionalMaxPoolOptions fractional_{};
};

/// The inverse of max pooling: zeros, but for each value at its index.
class Unpooler {
 public:
  Unpooler(std::string op, int rank, const Size& kernel, const MaxUnpoolOptions& options);

  /// `output_size`, if it is given, replaces that of the options.
  Tensor operator()(const Tensor& x, const Tensor& indices, const Shape& output_size = {}) const;
  /// The shape of the result, if the call gives no `output_size`.
  Shape output_shape(const Shape& input) const { return rule_.unpooled_shape(input, output_size_); }
  /// The checked kernel, stride, padding and dilation.
  const core::WindowRule& rule() const { return rule_; }

 private:
  core::WindowRule rule_;
  Shape output_size_;
};

}  // namespace tarn
