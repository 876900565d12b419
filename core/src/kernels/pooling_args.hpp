// The arguments of the pooling kernels.
#pragma once

#include <tarn/core/pooling.hpp>

namespace tarn::kernels {

/// An integer as wide as T, so that a vector of positions has as many lanes as a vector of values.
template <class T>
using Cell = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// One number for each of depth, height and width.
using Triple = std::array<Index, 3>;

/// Where the positions of maxima go: at most one of the two is set.
template <class T>
struct WinnerSink {
  Cell<T>* narrow = nullptr;
  Index* wide = nullptr;

  WinnerSink from(Index offset) const { return {narrow ? narrow + offset : narrow, wide ? wide + offset : wide}; }
};

enum class Reducer {
  max,
  max_with_index,
  sum,    ///< Over the divisors, if there are any.
  route,  ///< The sum of those source values whose winner is the target pixel: the gradient of max, and unpooling.
};

/// A line of the target, which is one of its rows, draws on a list of the source's rows.
struct RowList {
  Index lines;
  const Index* starts;  ///< Line i has rows[starts[i]] up to rows[starts[i + 1]].
  const Index* rows;
  Index most;  ///< In one line.
  Index source_rows, row_pixels;
  /// For each line, how many from it on each have the rows after those of the one before. They make one long line.
  const Index* heights = nullptr;

  /// Whether each unit is one row that makes one line.
  bool is_flat() const { return lines == 1 && source_rows == 1 && most == 1; }
};

/// Each pixel of the target is reduced from a window of the source. Both are dense, and hold `units` planes or
/// channels-last samples with the same windows.
template <class T>
struct Slab {
  Index units, channels;
  RowList list;
  Index columns;
  const core::Window* windows = nullptr;  ///< Each column's stretch of a row.
  Index step = 1, most_taps = 0;          ///< In such a stretch.
  const T* line_divisors = nullptr;
  const T* column_divisors = nullptr;
  Index origin = 0;                          ///< Where in its plane the slab's part of the input starts.
  Index first_channel = 0, end_channel = 0;  ///< Those to compute.

  const T* source = nullptr;
  T* target = nullptr;
  WinnerSink<T> winners{};    ///< Laid out like the target.
  const T* routes = nullptr;  ///< The bits of saved winners, laid out like the source.
  Index* hits = nullptr;      ///< Goes up by the number of routes that were followed.
};

/// How the first taps of a vector's windows lie: side by side, within one vector's length, at every other place,
/// within two vectors' length with a place to spare, or anyhow.
enum class Spacing { adjacent, near, alternate, close, any };

/// Vectors of targets, a period apart, that have the same windows but each `advance` elements further on.
struct ColumnRun {
  Index column, base, taps;
  Spacing spacing;
  bool even;  ///< Whether each window has all of the taps.
  Index repeats = 1, advance = 0;
};

/// A Slab whose windows along a row are spelt out, with an entry in the tables for each element of a line. A window
/// that is shorter than its run's longest is read on past its end, as if it were as long.
template <class T>
struct Columns {
  const ColumnRun* runs = nullptr;
  Index run_count = 0;
  const Cell<T>* first = nullptr;  ///< In elements from the run's base.
  const Cell<T>* count = nullptr;
  const Cell<T>* pixel = nullptr;  ///< In its row: of the first tap, or in a backward pass of the target.
  Index step = 0, channels = 0, period = 0, source_pitch = 0, target_pitch = 0, line_pixels = 0;

  RowList list{};  ///< If it is empty, each unit is one row.
  Index units = 0, origin = 0;
  T divisor = 1;  ///< Of sums.
  const T* source = nullptr;
  T* target = nullptr;
  WinnerSink<T> winners{};
  const T* routes = nullptr;
  Index* hits = nullptr;
};

/// Each line of `width` elements is reduced from rows of that width.
template <class T>
struct Lines {
  RowList list;
  Index units, width;
  const T* source;
  T* target;
  const Cell<T>* positions = nullptr;  ///< Of the source's values, in pixels from the first unit's start.
  WinnerSink<T> winners{};
  Index origin = 0;
};

/// The elementwise steps that make LP pooling from a window sum, or from a maximum when p is infinite. They write NaN
/// wherever the plain formula would lose range, and the caller has the reference loops redo those elements.
enum class PowerStep {
  term,        ///< a^p
  root,        ///< a^(1/p)
  outer_grad,  ///< a * |b|^(1 - p), for the gradient a of the output b
  inner_grad,  ///< a * b^(p - 1), for the summed gradient a of the input b
};

/// Max pooling of one channels-last sample in which each channel has windows of its own.
template <class T>
struct Regions {
  const T* x;
  T* y;
  WinnerSink<T> winners;
  Triple size;  ///< Of the output.
  Index channels;
  /// What a window's first and last taps add to a position in the plane, by axis, output and channel. For the two outer
  /// axes, an output's channels start over for the length of a vector. The last axis ends with a vector of zeros.
  std::array<const Cell<T>*, 3> first, last;
  const Cell<T>* channel;  ///< The channels' numbers, which start over likewise.
  Triple taps;             ///< The most that any window has.
  Triple plane_pitch;
};

}  // namespace tarn::kernels
