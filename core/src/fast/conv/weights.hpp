// A convolution's weights, as they lie in their array and as the kernels read them.
#pragma once

#include <tarn/core/allocator.hpp>

#include "fast/conv/shape.hpp"
#include "fast/product/arguments.hpp"

namespace tarn::core::fast {

/// Where the weights of a contiguous array are. The input gradient uses some of the taps in reverse, and swaps the
/// inputs and outputs.
template <class T>
struct WeightView {
  WeightView(const Array& weight, Index groups)
      : data(weight.data<T>()),
        all_taps(weight.shape().sub(2, weight.rank()).numel()),
        out(weight.size(1) * all_taps),
        in(all_taps),
        group(weight.size(0) / groups * out) {
    for (int a = -1; a >= 2 - weight.rank(); --a)
      tap.end()[a] = weight.shape().sub(weight.rank() + a + 1, weight.rank()).numel();
  }

  const T* data;
  Index all_taps;
  Index out, in, group;        ///< The steps to the next channel and group,
  std::array<Index, 3> tap{};  ///< and to the next tap along each axis.
  Index first_tap = 0;
};

/// Matrices with a column for each output channel, cut into panels of `width` columns that each lie without gaps.
template <class T>
struct PackedWeights {
  PackedWeights(Index matrices, Index height, Index columns, Index panel_width)
      : rows(height),
        width(panel_width),
        matrix_size(ceil_div(columns, width) * width * rows + cache_skew),
        data(matrices * matrix_size) {}

  /// The panel that starts at a column.
  T* panel(Index matrix, Index column) const {
    return data.data() + matrix * matrix_size + (column - first_column) * rows;
  }
  kernels::Panels<T> panels(Index matrix, Index column) const {
    return {panel(matrix, column), width, width * rows, width};
  }

  Index rows, width, matrix_size;
  Buffer<T> data;
  Index first_column = 0;  ///< The panels before it are not here.
};

/// Fills a panel with a row for each tap and each of the `ins`. A row has the weights of the `outs`, and then zeros.
template <class T>
void fill_panel(const ConvShape& shape, const WeightView<T>& weights, Index group, Window ins, Window outs, Index width,
                T* panel) {
  if (outs.count < width) std::fill_n(panel, shape.taps() * ins.count * width, T(0));
  const Index column_step = shape.depthwise ? weights.group : weights.out;
  const T* first = weights.data + group * weights.group + ins.first * weights.in + outs.first * column_step;
  if (column_step == 1 && weights.all_taps == 1)
    return kernels::table<T>().copy_rows({first, weights.in}, ins.count, outs.count, {panel, width});

  // A column's weights lie side by side for so many input channels, and are transposed together.
  const Index run = weights.in == weights.all_taps ? ins.count : 1;
  const Local<Index> rows(run * weights.all_taps);  // Where each goes, or -1 for a tap that is not used.
  std::fill_n(rows.data(), run * weights.all_taps, -1);
  Index row = 0;
  for (const Index tap : offset_table(shape.kernel(), {weights.tap[0], weights.tap[1], weights.tap[2]})) {
    for (Index i = 0; i < run; ++i) rows.data()[i * weights.all_taps + weights.first_tap + tap] = (row + i) * width;
    row += ins.count;
  }
  for (Index i = 0; i < ins.count; i += run) {
    kernels::table<T>().transpose({first + i * weights.in, column_step}, outs.count, run * weights.all_taps,
                                  {panel + i * width, 0, rows.data()});
  }
}

}  // namespace tarn::core::fast
