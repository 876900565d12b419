// Pooling on arrays. Shapes are (N, C, spatial...) as the Geometry has them, with any strides, and results keep the
// layout of the input.
#pragma once

#include <tarn/core/array.hpp>
#include <tarn/core/windows.hpp>

namespace tarn {

/// How fractional pooling orders its long and short steps: by Graham's formula, or shuffled.
enum class Sequence { pseudorandom, random };

namespace core {

/// What a window's sum is divided by. It is a product of one factor for each axis.
struct Divisor {
  enum class Kind {
    fixed,         ///< `value`.
    real_taps,     ///< The taps in the input.
    padded_taps,   ///< The taps in the input or its padding.
    padded_share,  ///< Those, over all of the kernel's taps.
  };
  Kind kind = Kind::fixed;
  double value = 1;

  /// The factor for window `o` of axis `a`.
  double along(const Geometry& geometry, std::size_t a, Index o) const;
  bool operator==(const Divisor&) const = default;
};

/// The exponent of LP pooling.
struct Power {
  double p;
  bool absolute;

  /// Whether x^p is negative for negative x. If not, terms are |x|^p.
  bool keeps_sign() const;
  /// Whether terms are x itself.
  bool is_plain_sum() const { return p == 1 && !absolute; }
};

/// Whether max pooling says where its maxima were: not at all, only for the backward pass, or as int64.
enum class Track { nothing, for_backward, indices };

/// Where each maximum was, as a row-major position in the input's plane. At most one member is set.
struct Argmax {
  /// As int64, for the given result.
  Array as_indices(const Shape& shape, Layout layout) const;

  Array indices{};
  std::shared_ptr<Buffer<std::int32_t>> narrow{};  ///< Half as much to write and read, for the backward pass alone.
};

struct MaxPooled {
  Array values;
  Argmax argmax{};
};

/// Max pooling over sliding or adaptive windows.
MaxPooled max_pool(const Array& input, const Geometry& geometry, Track track);

/// Max pooling over fractional windows. `samples` is contiguous, of shape (N, C or 1, spatial axes), floating and in
/// [0, 1). Its columns are in the order of the axes.
MaxPooled fractional_max_pool(const Array& input, const Geometry& geometry, const Array& samples, Sequence sequence,
                              bool overlap, Track track);

/// Adds each gradient at its argmax.
Array max_pool_backward(const Array& grad, const Argmax& argmax, const Geometry& geometry, Layout layout);

/// Each window's sum over its divisor.
Array avg_pool(const Array& input, const Geometry& geometry, const Divisor& divisor);
Array avg_pool_backward(const Array& grad, const Geometry& geometry, const Divisor& divisor, Layout layout);

/// (sum of x^p / divisor)^(1/p), for a finite p.
Array lp_pool(const Array& input, const Geometry& geometry, const Divisor& divisor, const Power& power);
Array lp_pool_backward(const Array& grad, const Array& input, const Array& y, const Geometry& geometry,
                       const Divisor& divisor, const Power& power);
/// For an infinite p: the greatest or least |x|.
MaxPooled infinite_lp_pool(const Array& input, const Geometry& geometry, const Power& power, Track track);

/// The result of unpooling, and whether its indices are known to differ within each plane.
struct Unpooled {
  Array values;
  bool distinct = false;
};

/// Zeros of the geometry's input shape, but y[index] = x in each plane; the last of equal indices wins. Throws for an
/// index outside the plane.
Unpooled unpool(std::string_view op, const Array& input, const Array& given_indices, const Geometry& geometry);
Array unpool_backward(const Array& grad, const Array& given_indices, Layout layout, bool distinct);

}  // namespace core
}  // namespace tarn
