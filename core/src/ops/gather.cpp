#include <tarn/core/compiler.hpp>
#include <tarn/core/gather.hpp>
#include <tarn/core/reduce.hpp>

#include <cstring>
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

template <class T>
void scatter_add_in_order(T* total, Index pitch, const Walk& walk, const Index* index, const T* values, Index begin,
                          Index end) {
  const auto add = [&](const Tile& tile) {
    walk.for_rows(tile, [=, step = walk.steps(), columns = tile.columns](const Offsets at) {
      for (Index i = 0; i < columns; ++i) {
        T& sum = total[at[2] + i * step[2] + index[at[1] + i * step[1]] * pitch];
        if constexpr (std::is_same_v<T, Index>) {
          TARN_ADD_OVERFLOWS(sum, values[at[0] + i * step[0]], &sum);  // Wraps around.
        } else {
          sum = static_cast<T>(sum + values[at[0] + i * step[0]]);
        }
      }
    });
  };
  walk.run_range(add, begin, end);
}

// Copies the parts' bytes end to end. Threads share out the bytes, however many parts there are and however large.
void join_bytes(const std::vector<const Array*>& parts, const Array& whole) {
  constexpr Index line = 64;
  std::vector<const std::byte*> sources;
  std::vector<Index> starts{0};
  for (const Array* part : parts) {
    sources.push_back(static_cast<const std::byte*>(part->bytes()));
    starts.push_back(starts.back() + part->numel() * size_of(whole.dtype()));
  }
  auto* out = static_cast<std::byte*>(whole.writable_bytes());
  parallel_for(ceil_div(starts.back(), line), 4, [&](Index begin, Index end) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const Index first = std::max(begin * line, starts[i]);
      const Index last = std::min(end * line, starts[i + 1]);
      if (first < last)
        std::memcpy(out + first, sources[i] + (first - starts[i]), static_cast<std::size_t>(last - first));
    }
  });
}

}  // namespace

void check_positions(std::string_view op, const Array& index, const Shape& shape, int axis) {
  check(index.dtype() == int64, op, ": indices must be int64, got ", index.dtype());
  const Walk walk({&index});
  walk.run([&, positions = index.data<Index>()](const Tile& tile) {
    const Index step = walk.steps()[0];
    walk.for_rows(tile, [&, columns = step == 0 ? 1 : tile.columns, length = shape[axis]](const Offsets& at) {
      for (Index i = 0; i < columns; ++i) {
        const Index position = positions[at[0] + i * step];
        if (position < 0 || position >= length)
          fail(op, ": index ", Index{position}, " is outside axis ", axis, " of shape ", shape);
      }
    });
  });
}

Array gather(const Array& x, int axis, const Array& index) {
  Array y = Array::empty_in_order(index.shape(), x.dtype(), x.memory_order());
  const Array starts = starts_of(x, axis, index);
  const Walk walk({&y, &index, &starts});
  dispatch(x.dtype(), [&]<class T>() {
    walk.run(
        [&, out = y.writable<T>(), where = index.data<Index>(), in = x.data<T>()](const Tile& tile) {
          walk.for_rows(tile,
                        [=, step = walk.steps(), pitch = x.strides()[axis], columns = tile.columns](const Offsets at) {
                          for (Index i = 0; i < columns; ++i)
                            out[at[0] + i] = in[at[2] + i * step[2] + where[at[1] + i * step[1]] * pitch];
                        });
        },
        2);
  });
  return y;
}

// Positions may repeat along the axis, so threads share out another: each sum is then one thread's, in one order.
void scatter_add(const Array& total, int axis, const Array& index, const Array& values) {
  if (values.numel() == 0) return;
  const Array starts = starts_of(total, axis, index);
  Shape order = values.memory_order();
  Index* shared_out =
      std::find_if(order.begin(), order.end(), [&](Index other) { return other != axis && values.shape()[other] > 1; });
  const Index parts = shared_out == order.end() ? 1 : values.shape()[*shared_out];
  if (parts > 1) std::rotate(order.begin(), shared_out, shared_out + 1);
  const Walk walk(values.shape(), order, {&values, &index, &starts});
  const Index part_size = values.numel() / parts;
  dispatch(values.dtype(), [&]<class T>() {
    parallel_for(parts, 2 * part_size, [&, out = total.writable<T>()](Index begin, Index end) {
      scatter_add_in_order(out, total.strides()[axis], walk, index.data<Index>(), values.data<T>(), begin * part_size,
                           end * part_size);
    });
  });
}

Array true_positions(const Array& mask) {
  constexpr Index chunk = 4096;
  const Array flags = mask.contiguous();
  const auto* bytes = static_cast<const std::uint8_t*>(flags.bytes());
  const Index chunks = ceil_div(mask.numel(), chunk);
  std::vector<Index> ends(static_cast<std::size_t>(chunks + 1));
  parallel_for(chunks, chunk, [&](Index c, Index end) {
    for (; c < end; ++c)
      ends.data()[c + 1] = std::accumulate(bytes + c * chunk, bytes + std::min((c + 1) * chunk, mask.numel()), 0);
  });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Array positions = Array::empty({ends.back()}, int64);
  parallel_for(chunks, chunk, [&, out = positions.writable<Index>()](Index c, Index end) {
    // Each position is written, and kept only if its flag is set: there is no branch to mispredict.
    for (Index i = c * chunk, kept = ends.data()[c], all = ends.data()[end]; kept < all; kept += bytes[i++])
      out[kept] = i;
  });
  return positions;
}

void concatenate(const std::vector<const Array*>& parts, int axis, const Array& whole) {
  const Shape order = whole.memory_order();
  const bool is_outermost = whole.size(axis) * whole.strides()[axis] == whole.numel();
  const auto lies_alike = [&](const Array* part) { return part->dtype() == whole.dtype() && part->has_order(order); };
  if (is_outermost && std::all_of(parts.begin(), parts.end(), lies_alike)) return join_bytes(parts, whole);
  Index start = 0;
  for (const Array* part : parts) {
    whole.slice(axis, start, start + part->size(axis)).copy_from(*part);
    start += part->size(axis);
  }
}

// Copying is the one thing that can read a view whose strides are negative.
Array flip(const Array& x, const Shape& axes) {
  Shape strides = x.strides();
  Index last = 0;
  for (const Index axis : axes) last += (x.shape()[axis] - 1) * std::exchange(strides[axis], -strides[axis]);
  Array y = Array::empty_like(x, x.dtype());
  y.copy_from(x.strided(x.shape(), strides, last));
  return y;
}

}  // namespace tarn::core
