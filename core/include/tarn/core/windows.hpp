// The geometry that all pooling layers and convolutions share.
#pragma once

#include <tarn/core/sizes.hpp>

#include <string>

namespace tarn::core {

/// `count` positions along one axis, evenly spaced from `first` on.
struct Window {
  Index first = 0, count = 0;
};

/// At a fixed stride; spread evenly to give an output size; or at random steps.
enum class WindowKind { sliding, adaptive, fractional };

/// The windows along one axis. They are computed when asked for, so a long signal needs no long table.
/// Fractional windows also depend on a random sample, so `window` and `covering` are not for them.
struct Axis {
  WindowKind kind = WindowKind::sliding;
  Index input = 1, output = 1;
  Index kernel = 1, stride = 1, dilation = 1, before = 0, after = 0;

  /// From a window's first tap to its last.
  Index span() const { return dilation * (kernel - 1) + 1; }
  /// The taps of window `o` that lie in the input. They are `dilation` apart.
  Window window(Index o) const;
  /// How many taps of window `o` lie in the input or its padding.
  Index padded_count(Index o) const;
  /// The windows that have a tap at input position `i`. They are `covering_step()` apart.
  Window covering(Index i) const;
  Index covering_step() const;
  bool operator==(const Axis&) const = default;
};

/// A rule's windows on one input. Ranks 1 and 2 are rank 3 with leading axes of size 1.
struct Geometry {
  Shape input, output;  ///< (N, C, spatial...), with N = 1 for an unbatched input.
  bool batched = true;
  std::array<Axis, 3> axes{};

  Index input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  Index output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }
  /// Whether two windows may have a tap in common.
  bool overlaps() const;
  /// The same windows on another number of samples.
  Geometry for_batch(Index samples) const {
    Geometry other = *this;
    other.input[0] = other.output[0] = samples;
    return other;
  }
  /// The shape that the caller sees.
  Shape result_shape() const { return batched ? output : output.without(0); }
  bool operator==(const Geometry&) const = default;
};

/// A checked recipe for windows on `rank` spatial axes. Every error starts with `op`.
class WindowRule {
 public:
  /// An unset stride is the kernel size.
  static WindowRule sliding(std::string op, int rank, const Size& kernel, const Size& stride, const Padding& padding,
                            const Size& dilation, bool ceil_mode);
  /// Sliding windows that may lie wholly in the padding.
  static WindowRule convolution(std::string op, int rank, const Size& kernel, const Size& stride,
                                const Padding& padding, const Size& dilation);
  /// Windows that give `output`, whatever the input's size.
  static WindowRule adaptive(std::string op, int rank, const Size& output);
  /// One of `output` and `ratio` is set.
  static WindowRule fractional(std::string op, int rank, const Size& kernel, const Size& output, const Ratio& ratio);

  /// The windows on an input of shape (N, C, spatial...) or (C, spatial...). Throws if they do not fit.
  Geometry on(const Shape& input) const;

  /// The shape that unpooling gives: `wanted` (spatial sizes or the whole shape), or if that is empty, the least
  /// input from which these sliding windows give `pooled`; with `same` padding, the greatest. Each axis may get
  /// `extra` cells more.
  Shape unpooled_shape(const Shape& pooled, const Shape& wanted, const Shape& extra = {}) const;

  /// These sliding windows, as many as `pooled` has, on a batch of shape `full`. They need not fit it.
  Geometry between(const Shape& full, const Shape& pooled) const;

  /// An argument's value for each spatial axis. Throws if one is below `least`.
  Shape per_axis(std::string_view name, const Size& size, Index least) const;

  const std::string& op() const { return op_; }
  int rank() const { return rank_; }
  /// The arguments, as in `kernel_size=3x3, stride=2x2`.
  std::string describe() const;

 private:
  WindowRule(std::string op, int rank, WindowKind kind);
  void check_input(const Shape& input) const;
  Axis padded_axis(int i, Index input) const;
  Axis sliding_axis(int i, const Shape& sizes) const;
  Axis adaptive_axis(int i, const Shape& sizes) const;
  Axis fractional_axis(int i, const Shape& sizes) const;

  std::string op_;
  int rank_;
  WindowKind kind_;
  Size kernel_, stride_, dilation_, output_;
  Padding padding_;
  Ratio ratio_;
  bool ceil_mode_ = false, allows_empty_ = false;
};

}  // namespace tarn::core
