// The arguments of the pooling kernels.
#pragma once

#include <tarn/core/pooling.hpp>

namespace tarn::kernels {

/// A pixel's place in its plane. It is as wide as T, so that a vector of positions has as many lanes as one of values.
template <class T>
using Position = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// What becomes of a window's taps; reducers.hpp has the code of each.
enum class Reducer {
  max,
  max_with_index,
  sum,
  route,  ///< The sum of those source values whose argmax is the target pixel: the gradient of max, and unpooling.
};

/// Where the positions of maxima go: at most one of the two is set.
template <class T>
struct ArgmaxOut {
  Position<T>* narrow = nullptr;
  Index* wide = nullptr;

  ArgmaxOut from(Index offset) const { return {narrow ? narrow + offset : narrow, wide ? wide + offset : wide}; }
  Reducer reducer() const { return narrow || wide ? Reducer::max_with_index : Reducer::max; }
};

/// A line of the target, which is one of its rows, draws on a list of the source's rows.
struct RowList {
  Index lines;
  const Index* starts;  ///< Line i has rows[starts[i]] up to rows[starts[i + 1]].
  const Index* rows;    ///< Null if each unit is one row.
  Index most;           ///< In one line.
  Index source_rows, row_pixels;
  /// How many lines from each one on use consecutive rows, and so can be done as one long line.
  const Index* heights = nullptr;

  /// Whether each unit is one row that makes one line.
  bool is_flat() const { return lines == 1 && source_rows == 1 && most == 1; }
  /// How far a position moves from one row to the next. If each row is a plane, positions start again.
  Index position_pitch() const { return is_flat() ? 0 : row_pixels; }
};

/// How the first taps of a vector's windows lie: side by side, within one vector's length, at every other place,
/// within two vectors' length with a place to spare, or anyhow. Code relies on this order.
enum class Spacing { adjacent, in_one_vector, alternate, in_two_vectors, any };

/// Vectors of targets, a period apart, that have the same windows but each `advance` elements further on.
struct ColumnRun {
  Index column, base, taps;
  Spacing spacing;
  bool full;  ///< Whether each window has all of the taps.
  Index repeats = 1, advance = 0;
};

/// The windows along a row for `by_columns`, with an entry for each element of a line. A window that is shorter than
/// its run's longest is read on past its end, as if it were as long.
template <class T>
struct LaneWindows {
  const ColumnRun* runs;
  Index run_count;
  const Position<T>* first;  ///< In elements from the run's base.
  const Position<T>* count;
  const Position<T>* pixel;  ///< In its row: of the first tap, or in a backward pass of the target.
  Index period, source_pitch, target_pitch;
};

/// A cache-sized piece of work. Each pixel of the target is reduced from a window of the source. Both are dense, and
/// hold `units` planes or channels-last samples with the same windows.
template <class T>
struct Slab {
  Index units = 1, channels = 1;
  RowList list{};                         ///< The rows that each line's windows have.
  Index columns = 0;                      ///< Pixels in a line.
  const core::Window* windows = nullptr;  ///< Each column's taps in such a row,
  Index step = 1, most_taps = 0;          ///< and how far apart and how many they are.
  LaneWindows<T> by_lane{};
  T divisor = 1;                             ///< Of sums.
  Index origin = 0;                          ///< Where in its plane the slab's part of the input starts.
  Index first_channel = 0, end_channel = 0;  ///< Those to compute.

  const T* source = nullptr;
  const Position<T>* positions = nullptr;  ///< The source's argmax: for `route`, and the second of two passes.
  T* target = nullptr;
  ArgmaxOut<T> argmax{};  ///< Laid out like the target.
  Index* hits = nullptr;  ///< Goes up by the number of values that `route` has placed.
};

/// The elementwise steps that make LP pooling from a window sum, or from a maximum when p is infinite. They write NaN
/// wherever the plain formula would lose range, and the caller has the reference loops redo those elements.
enum class PowerStep {
  term,        ///< a^p
  root,        ///< a^(1/p)
  outer_grad,  ///< a * |b|^(1 - p), for the gradient a of the output b
  inner_grad,  ///< a * b^(p - 1), for the summed gradient a of the input b
};

/// One number for each of depth, height and width.
using Triple = std::array<Index, 3>;

/// Max pooling of one channels-last sample in which each channel has windows of its own.
template <class T>
struct Regions {
  const T* x;
  T* y;
  ArgmaxOut<T> argmax;
  Triple size;  ///< Of the output.
  Index channels;
  /// What a window's first and last taps add to a position in the plane, by axis, output and channel. For the two outer
  /// axes, an output's channels start over for the length of a vector. The last axis ends with a vector of zeros.
  std::array<const Position<T>*, 3> first, last;
  const Position<T>* channel;  ///< The channels' numbers, which start over likewise.
  Triple taps;                 ///< The most that any window has.
  Triple plane_pitch;
  /// By axis and output, the least window that holds those of all channels. Null if taps are to be gathered.
  std::array<const core::Window*, 3> hulls;
};

}  // namespace tarn::kernels
