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

template <Index Coordinate>
constexpr Index of_pairs(Index lane) {
  return 2 * lane + Coordinate;
}

// Along one axis, for a vector of points: the pixel before each, and the shares of that pixel and of the next. A pixel
// outside the image has no share.
template <class T>
struct Neighbours {
  Neighbours(Vec<T> given, Index length) {
    // A point that is far off, or NaN, has as little of the image as one at -1.
    const Vec<T> place = select((given >= Vec<T>(-1)) & (given < Vec<T>(static_cast<T>(length))), given, Vec<T>(-1));
    const Vec<T> before = math::floor(place);
    store(first, before);
    shares[0] = only_where<T>(before >= Vec<T>(0), Vec<T>(1) - (place - before));
    shares[1] = only_where<T>(before < Vec<T>(static_cast<T>(length - 1)), place - before);
  }
  T first[lanes<T>];
  Vec<T> shares[2];
};

// The weights are worked out for a vector of points at a time, and the sums for a vector of one point's channels.
template <class T>
TARN_KERNEL void sample(const Samples<T>& given, T* y) {
  const Samples<T> samples = given;
  const Index channels = samples.channels;
  const Index pitch = samples.width * channels;
  for (Index done = 0; done < samples.count; done += lanes<T>) {
    const Index count = std::min(samples.count - done, lanes<T>);
    // Points may cross an image in any direction, which the processor cannot foresee. So ask for the next image now.
    for (Index c = 0; c < channels; ++c)
      prefetch<1>(samples.image, samples.height * pitch + done * channels + c * lanes<T>);
    const Vec<T> low = load(samples.points + 2 * done);
    const Vec<T> high = 2 * count > lanes<T> ? load(samples.points + 2 * done + lanes<T>) : low;
    const Vec<T> xs = shuffle<of_pairs<0>>(low, high), ys = shuffle<of_pairs<1>>(low, high);
    const Neighbours<T> columns(xs, samples.width), rows(ys, samples.height);
    T starts[lanes<T>], weights[4][lanes<T>];
    store(starts, only_where<T>(math::isnan(xs) | math::isnan(ys), Vec<T>(not_a_number<T>)));
    repeat<4>([&](auto i) { store(weights[i], columns.shares[i % 2] * rows.shares[i / 2]); });

    for (Index p = 0; p < count; ++p, y += channels) {
      const Index top_left =
          static_cast<Index>(rows.first[p]) * pitch + static_cast<Index>(columns.first[p]) * channels;
      for (Index c = 0; c < channels; c += lanes<T>) {
        Vec<T> total(starts[p]);
        repeat<4>([&](auto i) {
          const Index at = top_left + i / 2 * pitch + i % 2 * channels + c;
          if (weights[i][p] > 0) total = mul_add(load(samples.image + at), Vec<T>(weights[i][p]), total);
        });
        store(y + c, total, channels - c);
      }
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
