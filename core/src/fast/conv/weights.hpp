// A convolution's weights, as they lie in their array and as the kernels read them.
#pragma once

#include <tarn/core/compiler.hpp>
#include <tarn/core/parallel.hpp>

#include "fast/conv/shape.hpp"
#include "fast/product/arguments.hpp"

namespace tarn::core::fast {

/// The first weight, and the steps to the next. Steps may be negative, so the input gradient can use the same weights
/// flipped, and with inputs and outputs swapped.
template <class T>
struct WeightView {
  WeightView(const Array& weight, Index groups)
      : data(weight.data<T>()),
        out(weight.strides()[0]),
        in(weight.strides()[1]),
        group(weight.size(0) / groups * out) {
    std::copy_backward(weight.strides().begin() + 2, weight.strides().end(), tap.end());
  }

  const T* data;
  Index out, in, group;
  std::array<Index, 3> tap{};
};

/// Matrices with a column for each output channel, cut into panels of `width` columns that each lie without gaps.
template <class T>
struct PackedWeights {
  PackedWeights(const WeightView<T>& weights, Index matrices, Index height, Index columns, Index panel_width)
      : source(weights),
        rows(height),
        width(panel_width),
        matrix_size(ceil_div(columns, width) * width * rows + cache_skew),
        data(matrices * matrix_size) {}

  /// The panel that starts at a column.
  T* panel(Index matrix, Index column) const { return data.data() + matrix * matrix_size + column * rows; }
  kernels::Panels<T> panels(Index matrix, Index column) const {
    return {panel(matrix, column), width, width * rows, width};
  }

  WeightView<T> source;  ///< It lasts as long as the weight does.
  Index rows, width, matrix_size;
  Buffer<T> data;
};

/// Fills a panel: a row for each of the offsets, with `columns` weights that are `step` apart, and then zeros.
template <class T>
void fill_panel(const T* weights, const std::vector<Index>& offsets, Index columns, Index step, Index width, T* panel) {
  if (columns < width) std::fill_n(panel, std::ssize(offsets) * width, T(0));
  for (const Index offset : offsets) {
    TARN_UNROLL(4)
    for (Index j = 0; j < columns; ++j) panel[j] = weights[offset + j * step];
    panel += width;
  }
}

/// A matrix for each group, with a row for each tap and input channel.
template <class T>
PackedWeights<T> pack_by_tap(const ConvShape& shape, const WeightView<T>& weights, Index width) {
  const auto [deep, high, wide] = weights.tap;
  const std::vector<Index> rows = offset_table(
      {shape.axes[1].kernel, shape.axes[2].kernel, shape.axes[3].kernel, shape.ins}, {deep, high, wide, weights.in});
  const Index step = shape.depthwise ? weights.group : weights.out;
  const Index panels = ceil_div(shape.outs, width);
  PackedWeights<T> packed(weights, shape.groups, std::ssize(rows), shape.outs, width);
  parallel_for(shape.groups * panels, 2 * packed.rows * width, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index group = task / panels;
      const Index column = task % panels * width;
      fill_panel(weights.data + group * weights.group + column * step, rows, std::min(width, shape.outs - column), step,
                 width, packed.panel(group, column));
    }
  });
  return packed;
}

}  // namespace tarn::core::fast
