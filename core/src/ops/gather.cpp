#include <tarn/core/gather.hpp>

#include <cmath>
#include <numeric>

#include "array/walk.hpp"

namespace tarn::core {
namespace {

// Position 0 along `axis` of x, seen in the shape of the index.
Array starts_of(const Array& x, int axis, const Array& index) {
  Shape strides = x.strides();
  strides[axis] = 0;
  return x.strided(index.shape(), strides);
}

}  // namespace

Array gather(const Array& x, int axis, const Array& index) {
  Array y = Array::empty(index.shape(), x.dtype(), x.nearest_layout());
  const Array starts = starts_of(x, axis, index);
  const Walk walk({&y, &index, &starts});
  dispatch(x.dtype(), [&]<class T>() {
    walk.run([out = y.mutable_data<T>(), where = index.data<Index>(), in = x.data<T>(), step = walk.steps(),
              pitch = x.strides()[axis]](const Offsets& at, Index n) {
      for (Index i = 0; i < n; ++i) out[at[0] + i] = in[at[2] + i * step[2] + where[at[1] + i * step[1]] * pitch];
    });
  });
  return y;
}

void scatter_add(const Array& total, int axis, const Array& index, const Array& values) {
  if (values.numel() == 0) return;
  const Array starts = starts_of(total, axis, index);
  const Walk walk({&values, &index, &starts});
  dispatch_floating(values.dtype(), [&]<class T>() {
    const auto add = [out = total.mutable_data<T>(), where = index.data<Index>(), in = values.data<T>(),
                      step = walk.steps(), pitch = total.strides()[axis]](const Offsets& at, Index n) {
      for (Index i = 0; i < n; ++i)
        out[at[2] + i * step[2] + where[at[1] + i * step[1]] * pitch] += in[at[0] + i * step[0]];
    };
    walk.run_range(add, 0, values.numel());  // On one thread, since positions may repeat.
  });
}

Array top_positions(const Array& x, Index k, int axis, bool largest) {
  const Index length = x.shape()[axis];
  const Array rows = x.transpose(axis, -1).contiguous();
  Shape shape = rows.shape();
  shape[-1] = k;
  const Array result = Array::empty(shape, int64);
  auto* out = result.mutable_data<Index>();
  dispatch(x.dtype(), [&]<class T>() {
    const auto less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    parallel_for(k > 0 ? result.numel() / k : 0, 4 * length, [&](Index begin, Index end) {
      const Buffer<Index> order(length);
      for (Index r = begin; r < end; ++r) {
        const T* row = rows.data<T>() + r * length;
        std::iota(order.data(), order.data() + length, Index{0});
        std::partial_sort(order.data(), order.data() + k, order.data() + length, [&](Index i, Index j) {
          return less(row[i], row[j]) ? !largest : less(row[j], row[i]) ? largest : i < j;
        });
        std::copy_n(order.data(), k, out + r * k);
      }
    });
  });
  return result.transpose(axis, -1);
}

}  // namespace tarn::core
