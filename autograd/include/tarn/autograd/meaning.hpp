// What an op does, said without its C++ type, so that a layer above can translate it.
#pragma once

#include <tarn/core/shape.hpp>

namespace tarn::core {
struct Geometry;
struct Resampling;
}  // namespace tarn::core

namespace tarn::graph {

/// The shapes of an op's inputs and output are not repeated here. A row of an elementwise table has a formula instead.
struct Meaning {
  /// Each comment lists the inputs, if there are several, and then `integers` and `numbers`.
  enum Kind {
    unknown,
    copy,  ///< Perhaps to another dtype.
    reshape,
    expand,
    permute,         ///< The axes.
    transpose,       ///< Two axes.
    slice,           ///< Axis, start, stop, step.
    flip,            ///< The axes.
    roll,            ///< Axis, shift.
    cat,             ///< Axis.
    surround,        ///< Where the input starts along each axis; the value around it.
    resample,        ///< See `passes`.
    gather,          ///< Values and positions. Axis.
    scatter_add,     ///< Values, positions and what they are added to. Axis.
    sample_points,   ///< Images and points.
    compare,         ///< A core::Compare.
    where,           ///< Yes, no and the condition.
    summed_formula,  ///< A core::Binary; its number.
    sum,             ///< The axes, as for the next four.
    variance,        ///< Also what the squares are divided by, and the power of the result: 1, or 0.5 for `std`.
    max,
    min,
    median,
    cumsum,   ///< Axis, whether from the end.
    rank,     ///< Axis, and a core::Ranking's first, count and largest.
    softmax,  ///< Axis, whether it is the logarithm.
    matmul,
    linear,          ///< A matrix, the weight and a bias.
    conv,            ///< x, the weight and a bias. Groups, whether ReLU follows.
    conv_transpose,  ///< x and the weight. Groups.
    channel_norm,    ///< x, weight, bias, mean and variance. Groups, whether it measures x, whether ReLU follows; eps.
    layer_norm,      ///< x, the weight and a bias. No integers; eps.
    max_pool,
    fractional_pool,  ///< x and the samples. A Sequence, whether windows overlap.
    avg_pool,         ///< A core::Divisor's kind; its value.
    lp_pool,          ///< The same, then a core::Power's `absolute`, and after the value its p.
    unpool,           ///< Values and indices.
    random,           ///< Whether it is normal, and not uniform.
  };

  Kind kind = unknown;
  Shape integers{};
  std::array<double, 2> numbers{};
  const core::Geometry* geometry = nullptr;  ///< Of a convolution or pooling. It lasts as long as the op,
  const core::Resampling* passes = nullptr;  ///< and so do these.
};

}  // namespace tarn::graph
