#pragma once

#include <tarn/core/elementwise.hpp>
#include <tarn/core/matmul.hpp>

#include <optional>

namespace tarn::core {

/// A mean and a biased variance for each cell. For batch norm a cell is a channel of the whole batch. For group norm it
/// is a channel of one sample, and the `width` neighbouring cells of a group have the same moments.
struct Moments {
  Array mean, variance;
  Index width = 1;
};

/// The moments of a floating (N, C, ...) array that is not empty: group norm's if there are groups, else batch norm's.
Moments channel_moments(const Array& x, Index groups = 0);

/// running += share * (value * factor - running), for a running statistic.
void blend_into(const Array& running, const Array& value, double share, double factor);

/// What may follow a norm while its values are in the cache: activation(y + addend). Each part is optional. It needs a
/// Normalizer without a ReLU of its own.
struct NormTail {
  Array addend{};
  std::optional<Formula> activation{};
};

/// What a norm does to each cell: y = (x - mean) * scale + shift, then ReLU if asked.
struct NormConstants {
  Array rows;   ///< The mean, the scale, the shift and 1 / deviation, with a column for each cell.
  Index width;  ///< As in Moments.
  bool relu;
};

/// A norm with known moments: y = (x - mean) / sqrt(variance + eps) * weight + bias, then ReLU if asked.
class Normalizer {
 public:
  /// All arrays have one floating dtype. `weight` and `bias` have shape (C), or are undefined.
  Normalizer(const Moments& moments, const Array& weight, const Array& bias, double eps, bool relu);

  /// Whether it is for such an input.
  bool fits(Index channels, DType dtype) const {
    return constants_.rows.shape()[1] == channels && constants_.rows.dtype() == dtype;
  }

  const NormConstants& constants() const { return constants_; }
  /// By cell: the mean, and 1 / sqrt(variance + eps).
  Array mean() const { return constants_.rows.slice(0, 0, 1); }
  Array inverse_deviation() const { return constants_.rows.slice(0, 3, 4); }

  /// y, in the layout of x.
  Array apply(const Array& x, const NormTail& tail = {}) const;
  /// Whether a greater x gives a greater y in each cell, before any ReLU.
  bool is_increasing() const;

  /// The same as the last step of a convolution that has the given bias, or none.
  Epilogue as_epilogue(const Array& bias) const;

  /// What a backward pass goes by.
  struct Backward {
    bool from_batch;  ///< The moments are those of x, so that the gradient flows through them too.
    bool wants_x = true, wants_addend = false;
    bool grad_is_spare = false;  ///< A result may take its place, which saves fetching other memory.
    NormTail tail{};
    Array y{};  ///< The output of the tail's activation, if that was kept.
  };
  struct Gradients {
    Array x, weight, bias, addend{};
  };
  Gradients backward(const Array& x, const Array& grad, const Backward& how) const;
  /// The same for a gradient that is 0 but at a few places, at which x and it are also given. It overwrites `grad`.
  Gradients backward_from_few(const Array& x, const Array& grad, bool from_batch, const Array& few_x,
                              const Array& few_grads) const;

 private:
  NormConstants constants_;
};

}  // namespace tarn::core
