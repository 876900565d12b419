// The arguments of the pooling kernels.
#pragma once

#include <tarn/core/pooling.hpp>

namespace tarn::kernels {

/// An integer as wide as T, so that a vector of positions has as many lanes as a vector of values.
template <class T>
using Cell = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// One number for each of depth, height and width.
using Triple = std::array<Index, 3>;

/// A box of pixels. Each pixel is a run of lanes, which are pooled side by side with the same windows.
template <class T>
struct Grid {
  T* data;
  Triple pitch;
};

/// Where the positions of maxima go: one of the two is set.
template <class T>
struct WinnerSink {
  Cell<T>* narrow = nullptr;
  Index* wide = nullptr;
};

enum class TileOp {
  max,
  max_with_index,
  sum,    ///< The sum over each window, divided by the target pixel's divisors.
  route,  ///< The sum of those source values whose winner is the target pixel: the gradient of max.
};

/// Each pixel of `target` is reduced from a window of `source`.
template <class T>
struct Tile {
  Triple size;  ///< Of the target.
  Index lanes;
  std::array<const core::Window*, 3> windows;  ///< One for each target position on each axis.
  Triple step;                                 ///< Between a window's taps.
  Grid<const T> source;
  Grid<T> target;
  std::array<const T*, 3> divisors{};
  WinnerSink<T> winners{};           ///< Laid out like the target.
  const Cell<T>* routes = nullptr;   ///< Winners that were saved, laid out like the source.
  const Cell<T>* origins = nullptr;  ///< For each lane, the position in its plane of the input box's first pixel.
  Triple plane_pitch{};
};

/// The elementwise steps that make LP pooling from a window sum, or from a maximum when p is infinite. They write NaN
/// wherever the plain formula would lose range, and the caller has the reference loops redo those elements.
enum class PowerStep {
  term,        ///< a^p
  root,        ///< a^(1/p)
  outer_grad,  ///< a * |b|^(1 - p), for the gradient a of the output b
  inner_grad,  ///< a * b^(p - 1), for the summed gradient a of the input b
};

/// One large window of a plane, whose rows are contiguous.
template <class T>
struct Box {
  const T* data;
  Triple count;
  Index slice_pitch, row_pitch;
};

/// Max pooling where each plane has windows of its own. It covers one plane, with lanes along the output's rows, or
/// one channels-last sample, with lanes along the channels.
template <class T>
struct Regions {
  const T* x;
  T* y;
  WinnerSink<T> winners;
  Triple size;     ///< Of the output.
  Index channels;  ///< 1 for a plane.
  /// What a window's first and last taps add to a position in the plane, by axis, output and channel.
  std::array<const Cell<T>*, 3> first, last;
  Triple taps;  ///< The most that any window has.
  Triple plane_pitch;
};

}  // namespace tarn::kernels
