// Resampling: each output row is a weighted sum of a few input rows.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T>
TARN_KERNEL void blend_rows(const core::TapList& given, Index first, Index last, const T* x, Index columns, T* y) {
  const core::TapList list = given;
  with_constant<4>(std::min<Index>(core::ceil_div(columns, lanes<T>), 4), [&]<int U>() {
    for (Index row = first; row < last; ++row) {
      const core::Tap* begin = list.taps + list.starts[row];
      const core::Tap* end = list.taps + list.starts[row + 1];
      for (Index c = 0; c < columns; c += U * lanes<T>) {
        Vec<T> totals[U];
        // Adding to -0 changes nothing, so a single tap of weight 1 is an exact copy.
        repeat<U>([&](int u) { totals[u] = Vec<T>(begin == end ? static_cast<T>(list.fill) : T(-0.0)); });
        for (const core::Tap* tap = begin; tap != end; ++tap) {
          const T* source = x + tap->source * columns + c;
          const Vec<T> weight(static_cast<T>(tap->weight));
          repeat<U>([&](int u) { totals[u] = mul_add(load(source + u * lanes<T>), weight, totals[u]); });
        }
        repeat<U>([&](int u) {
          const Index at = c + u * lanes<T>;
          if (at < columns) store(y + row * columns + at, totals[u], columns - at);
        });
      }
    }
  });
}

// A pixel beside a point: its weight, and that weight's derivatives by the point's column and row.
template <class T>
struct Corner {
  Index offset;
  T weight, by_column, by_row;
};

// Lists those of a point's four corners that are in the image, and returns how many.
template <class T>
int find_corners(const Samples<T>& samples, const T* point, Corner<T>* corners) {
  const bool is_near = point[0] >= -1 && point[0] < static_cast<T>(samples.width) && point[1] >= -1 &&
                       point[1] < static_cast<T>(samples.height);
  if (!is_near) return 0;
  // NOLINTNEXTLINE(misc-redundant-expression): it takes -1 for unsigned.
  const auto whole = [](T place) { return static_cast<Index>(place) - (place < 0 && place > -1 ? 1 : 0); };
  const Index left = whole(point[0]);
  const Index top = whole(point[1]);
  const T across = point[0] - static_cast<T>(left);
  const T down = point[1] - static_cast<T>(top);
  int count = 0;
  repeat<4>([&](auto i) {
    const Index column = left + i % 2;
    const Index row = top + i / 2;
    const T column_share = i % 2 == 1 ? across : 1 - across;
    const T row_share = i / 2 == 1 ? down : 1 - down;
    corners[count] = {(row * samples.width + column) * samples.channels, column_share * row_share,
                      i % 2 == 1 ? row_share : -row_share, i / 2 == 1 ? column_share : -column_share};
    count += static_cast<int>((column >= 0) & (column < samples.width) & (row >= 0) & (row < samples.height));
  });
  return count;
}

template <class T>
TARN_KERNEL void sample(const Samples<T>& given, T* y) {
  const Samples<T> samples = given;
  for (const T* point = samples.points; point != samples.points + 2 * samples.count;
       point += 2, y += samples.channels) {
    Corner<T> corners[4];
    const int count = find_corners(samples, point, corners);
    // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
    const Vec<T> start(point[0] != point[0] || point[1] != point[1] ? not_a_number<T> : 0);
    for (Index c = 0; c < samples.channels; c += lanes<T>) {
      Vec<T> total = start;
      for (const Corner<T>* corner = corners; corner != corners + count; ++corner) {
        if (corner->weight != 0)
          total = mul_add(load(samples.image + corner->offset + c), Vec<T>(corner->weight), total);
      }
      store(y + c, total, samples.channels - c);
    }
  }
}

template <class T>
TARN_KERNEL void sample_grad(const Samples<T>& given, const T* grad, T* image_grad, T* points_grad) {
  const Samples<T> samples = given;
  const auto add = [](Vec<T> a, Vec<T> b) { return a + b; };
  for (Index i = 0; i < samples.count; ++i, grad += samples.channels) {
    Corner<T> corners[4];
    const int count = find_corners(samples, samples.points + 2 * i, corners);
    Vec<T> by_column(0);
    Vec<T> by_row(0);
    for (const Corner<T>* corner = corners; corner != corners + count; ++corner) {
      for_vectors<T>(samples.channels, [&](Index c, Index n) {
        const Vec<T> g = load(grad + c, n);
        const Vec<T> product = g * load(samples.image + corner->offset + c, n);
        by_column = mul_add(product, Vec<T>(corner->by_column), by_column);
        by_row = mul_add(product, Vec<T>(corner->by_row), by_row);
        if (image_grad == nullptr) return;
        T* place = image_grad + corner->offset + c;
        store(place, mul_add(g, Vec<T>(corner->weight), load(place, n)), n);
      });
    }
    points_grad[2 * i] = fold(by_column, add);
    points_grad[2 * i + 1] = fold(by_row, add);
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
