#include <tarn/core/parallel.hpp>
#include <tarn/core/reduce.hpp>

#include "kernels/table.hpp"

namespace tarn::core {
namespace {

template <class T>
void reduce_block(Reduce op, const T* x, Index rows, Index pitch, Index columns, T* y) {
  if constexpr (std::is_integral_v<T>) {
    for (Index c = 0; c < columns; ++c) {
      y[c] = x[c];
      for (Index r = 1; r < rows; ++r) {
        const T value = x[r * pitch + c];
        if (op == Reduce::max) y[c] = std::max(y[c], value);
        if (op == Reduce::sum) __builtin_add_overflow(y[c], value, &y[c]);  // Wraps around.
      }
    }
  } else if (pitch == 1) {
    *y = kernels::table<T>().reduce_row(op, x, rows);
  } else {
    kernels::table<T>().reduce_columns(op, {x, pitch}, rows, columns, y);
  }
}

// Reduces the middle axis of a dense (outer, length, inner) array. It goes in chunks of a fixed size, and then over
// their results, which keeps sums accurate and the same on any number of threads.
template <class T>
Array reduce_middle(Reduce op, const Array& x, Index outer, Index length, Index inner) {
  constexpr Index band = 256;
  const Index chunk = inner == 1 ? 8192 : 128;
  const Index chunks = ceil_div(length, chunk);
  const Index bands = ceil_div(inner, band);
  Array result = Array::empty({outer, chunks, inner}, x.dtype());
  T* out = result.mutable_data<T>();
  const T* in = x.data<T>();
  parallel_for(outer * chunks * bands, std::min(length, chunk) * std::min(inner, band), [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index part = task / bands;
      const Index column = task % bands * band;
      const Index row = part % chunks * chunk;
      reduce_block(op, in + (part / chunks * length + row) * inner + column, std::min(chunk, length - row), inner,
                   std::min(band, inner - column), out + part * inner + column);
    }
  });
  return chunks == 1 ? result : reduce_middle<T>(op, result, outer, chunks, inner);
}

}  // namespace

Array reduce(Reduce op, const Array& x, const Shape& axes) {
  Shape kept = x.shape();
  for (const Index axis : axes) {
    check(op == Reduce::sum || kept[axis] > 0, "max: axis ", axis, " of shape ", x.shape(), " is empty");
    kept[axis] = 1;
  }
  const DType working = is_floating(x.dtype()) ? x.dtype() : int64;
  const DType dtype = op == Reduce::sum ? working : x.dtype();
  if (x.numel() == 0) return Array::full(kept, 0, dtype);
  if (kept == x.shape()) return x.to(dtype).clone();

  // Work in memory order, on one run of neighbouring reduced axes at a time.
  const Shape order = x.memory_order();
  Array values = x.to(working).permute(order).contiguous();
  Shape shape = values.shape();
  for (int last = x.rank(); last > 0; --last) {
    int first = last;
    Index length = 1;
    while (first > 0 && kept[order[first - 1]] == 1) length *= std::exchange(shape[--first], 1);
    if (length == 1) continue;
    const auto pass = [&]<class T>() {
      return reduce_middle<T>(op, values, shape.sub(0, first).numel(), length, shape.sub(last, x.rank()).numel());
    };
    values = working == int64 ? pass.operator()<Index>() : dispatch_floating(working, pass);
  }
  Shape inverse = order;
  for (int i = 0; i < x.rank(); ++i) inverse[order[i]] = i;
  return values.reshape(shape).permute(inverse).to(dtype);
}

}  // namespace tarn::core
