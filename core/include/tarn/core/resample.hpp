// Linear maps along axes, in which each output is a weighted sum of a few inputs. Interpolation, padding, flips,
// picking slices and windows are all such, and so are their gradients, with the tables turned round.
#pragma once

#include <tarn/core/array.hpp>

#include <optional>

namespace tarn::core {

/// One input of an output.
struct Tap {
  Index source;
  double weight;
};

/// The taps of output i are taps[starts[i]] up to taps[starts[i + 1]]. An output without any is `fill`.
struct TapList {
  const Index* starts;
  const Tap* taps;
  double fill;
};

/// The taps along one axis.
class Taps {
 public:
  /// There is room for `most` in all.
  Taps(Index inputs, Index outputs, Index most, double fill = 0);

  /// Each output is a copy of input source(output), or `fill` if that is negative.
  template <class Source>
  static Taps copying(Index inputs, Index outputs, Source source, double fill = 0) {
    Taps taps(inputs, outputs, outputs, fill);
    for (Index output = 0; output < outputs; ++output, taps.next_output()) {
      if (const Index input = source(output); input >= 0) taps.add(input, 1);
    }
    return taps;
  }

  /// Adds one to the current output, unless its weight is 0: an infinite input must then add nothing.
  void add(Index source, double weight) {
    if (weight != 0) taps_[count_++] = {source, weight};
  }
  void next_output() { starts_[++finished_] = count_; }

  Taps transposed() const;
  TapList list() const { return {starts_.data(), taps_.data(), fill_}; }
  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }

 private:
  Index inputs_, outputs_, count_ = 0, finished_ = 0;
  double fill_;
  Buffer<Index> starts_;
  Buffer<Tap> taps_;
};

/// A shape, and the order in which its axes lie in memory.
struct Arrangement {
  Shape shape, order;
};

/// Passes that turn one arrangement into another. Each sees the memory as (any, its inputs, `inner`).
struct Resampling {
  struct Pass {
    Taps taps;
    Index inner;
    std::optional<int> axis{};  ///< If `add` made it.
  };

  /// No passes yet, for an array like x.
  explicit Resampling(const Array& x) : from{x.shape(), x.memory_order()}, to(from) {}
  Resampling(const Arrangement& before, const Arrangement& after) : from(before), to(after) {}

  /// Adds a pass along one axis of the result so far.
  void add(int axis, Taps taps);
  /// Whether axis 0 is outermost, and no pass runs along it. Then `run` takes any length of it.
  bool keeps_samples_apart() const;
  /// Integers must have one tap at most, of weight 1.
  Array run(const Array& x) const;
  Resampling transposed() const;

  Arrangement from, to;
  std::vector<Pass> passes;
};

/// Bilinear samples of floating images (N, C, H, W), which are 0 all around, at points (N, h, w, 2): a column and a
/// row.
Array sample_points(const Array& images, const Array& points);
/// The gradients of the images, if that is wanted, and of the points.
std::array<Array, 2> sample_points_grad(const Array& images, const Array& points, const Array& grad, bool wants_images);

}  // namespace tarn::core
