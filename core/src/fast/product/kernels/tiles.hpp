// The multiplying loop behind matmul and all three passes of convolution. Only depthwise ones may take another.
#pragma once

#include "fast/product/kernels/paired_tiles.hpp"
#include "fast/simd/transpose.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A tile of sums fills the registers that are left beside one row of b and one value of a.
inline constexpr int most_vectors = registers >= 32 ? 4 : 3;
inline constexpr int most_sums = registers >= 32 ? 24 : 12;
constexpr int tile_height(int vectors) { return std::min(8, most_sums / vectors); }

template <class T>
Index panel_width(Index n) {
  const Index vectors = std::max<Index>(core::ceil_div(n, lanes<T>), 1);
  if (most_vectors == 3 && vectors % 2 == 0) return 2 * lanes<T>;
  return core::ceil_div(vectors, core::ceil_div(vectors, most_vectors)) * lanes<T>;
}

// Rows [begin, end) of the panel that starts at `column`, in tiles of Height rows by U vectors.
template <class T, int Height, int U, bool Depthwise>
TARN_KERNEL void product_tiles(const Product<T>& job, const T* panel, Index column, Index begin, Index end,
                               Lookahead& ahead) {
  TileRows<Height> rows;
  for (Index i = begin; i < end; i += Height) {
    rows.move_to(job, i, end);
    const T* a[Height];
    Vec<T> sums[Height][U];
    repeat<Height>([&](int r) {
      a[r] = job.a + rows.a[r] + (Depthwise ? column : 0);
      repeat<U>([&](int u) { sums[r][u] = Vec<T>(0); });
    });

    const T* b = panel;
    const Index b_pitch = job.b.pitch;
    const auto add_term = [&](Index at) {
      Vec<T> right[U];
      repeat<U>([&](int u) { right[u] = load(b + u * lanes<T>); });
      repeat<Height>([&](int r) {
        repeat<U>([&](int u) {
          const Vec<T> left = Depthwise ? load(a[r] + at + u * lanes<T>) : Vec<T>(a[r][at]);
          sums[r][u] = mul_add(left, right[u], sums[r][u]);
        });
      });
      b += b_pitch;
    };
    const CacheLines upcoming = ahead.for_next_tile();
    const Index* depth = job.depth;
    for (Index line = 0; line < upcoming.count; ++line) {
      upcoming.fetch(line);
      add_term(*depth++);
    }
    for (const Index* stop = job.depth + job.k; depth != stop; ++depth) add_term(*depth);
    store_tile(job, sums, column, rows.c);
  }
}

// Up to two tiles of two thirds the height waste less on the last rows than a full one, and run as fast.
constexpr Index rows_for_shorter_tiles(Index rows, Index height, Index shorter) {
  const Index left_over = rows % height;
  if (left_over == 0 || left_over > shorter) return 0;
  const bool fills_two = rows > height && left_over + height <= 2 * shorter;
  return fills_two ? left_over + height : left_over;
}

template <class T>
TARN_KERNEL void product(const Product<T>& job) {
  const T* panel = job.b.data;
  Lookahead ahead(job, std::min<Index>(8 * core::ceil_div(job.n, lanes<T>), most_sums));
  for (Index column = 0; column < job.n; column += job.b.width, panel += job.b.panel_pitch) {
    if constexpr (lanes<T> == 16) {  // With shorter vectors, few layers have so few channels.
      const bool is_one_vector = std::min(job.b.width, job.n - column) <= lanes<T>;
      if (is_one_vector && !job.depthwise && paired_product(job, panel, column, ahead)) continue;
    }
    with_constant<most_vectors>(core::ceil_div(std::min(job.b.width, job.n - column), lanes<T>), [&]<int U>() {
      constexpr int height = tile_height(U);
      if (job.depthwise) return product_tiles<T, (height + 1) / 2, U, true>(job, panel, column, 0, job.m, ahead);
      constexpr int shorter = (2 * height + 1) / 3;
      const Index rest = rows_for_shorter_tiles(job.m, height, shorter);
      if (rest < job.m) product_tiles<T, height, U, false>(job, panel, column, 0, job.m - rest, ahead);
      if (rest > 0) product_tiles<T, shorter, U, false>(job, panel, column, job.m - rest, job.m, ahead);
    });
  }
}

template <class T>
TARN_KERNEL void dots(const T* a, Rows<const T> b, Index n, Index k, T* y, const RawEpilogue<T>& epilogue) {
  for (Index j = 0; j < n; j += lanes<T>) {
    const T* rows[lanes<T>];
    Vec<T> sums[lanes<T>];
    repeat<lanes<T>>([&](int r) {
      rows[r] = b.data + std::min(j + r, n - 1) * b.pitch;
      sums[r] = Vec<T>(0);
    });
    const auto step = [&](Index p, Index count) {
      const Vec<T> left = load(a + p, count);
      repeat<lanes<T>>([&](int r) { sums[r] = mul_add(left, load(rows[r] + p, count), sums[r]); });
    };
    Index p = 0;
    for (; p + lanes<T> <= k; p += lanes<T>) step(p, lanes<T>);
    if (p < k) step(p, k - p);
    transpose_square<T>(sums);
    repeat<lanes<T> - 1>([&](int r) { sums[0] += sums[r + 1]; });
    store(y + j, VectorEpilogue<T>(epilogue, j)(sums[0]), n - j);
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
