#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Where the rows of each tile start, in `a` and in `c`. A last tile that is short repeats its last row.
template <int Height>
struct TileRows {
  template <class T>
  void move_to(const Product<T>& job, Index first, Index end) {
    a = job.rows + first;
    c = job.c_rows + first;
    if (first + Height <= end) [[likely]]
      return;
    for (Index r = 0; r < Height; ++r) {
      padded[0][r] = a[std::min(r, end - first - 1)];
      padded[1][r] = c[std::min(r, end - first - 1)];
    }
    a = padded[0];
    c = padded[1];
  }

  const Index *a, *c;
  Index padded[2][Height];
};

// The end of a tile: its epilogue, and the stores.
template <class T, int Height, int U>
void store_tile(const Product<T>& job, Vec<T> (&sums)[Height][U], Index column, const Index* c_rows) {
  const Index lanes_used = job.n - column - (U - 1) * lanes<T>;  // In the last vector.
  const auto lanes_of = [&](int u) { return u + 1 < U ? lanes<T> : lanes_used; };
  const auto each = [&](auto body) {
    repeat<Height>([&](int r) { repeat<U>([&](int u) { body(sums[r][u], r, u); }); });
  };
  T* c[Height];
  repeat<Height>([&](int r) { c[r] = job.c + column + c_rows[r]; });
  const RawEpilogue<T> epilogue = job.epilogue;
  // A row may come twice, so all are read before any is written.
  if (job.accumulate) each([&](Vec<T>& v, int r, int u) { v += load(c[r] + u * lanes<T>, lanes_of(u)); });
  if (epilogue.scale != nullptr || epilogue.shift != nullptr) {
    repeat<U>([&](int u) {
      const VectorEpilogue<T> step(epilogue, column + u * lanes<T>);
      repeat<Height>([&](int r) { sums[r][u] = mul_add(sums[r][u], step.scale, step.shift); });
    });
  }
  if (job.addend != nullptr)
    each([&](Vec<T>& v, int r, int u) { v += load(job.addend + (c[r] - job.c) + u * lanes<T>, lanes_of(u)); });
  if (epilogue.relu) each([&](Vec<T>& v, int, int) { v = relu(v); });
  if (lanes_used >= lanes<T>) {
    each([&](Vec<T>& v, int r, int u) { store(c[r] + u * lanes<T>, v); });
  } else {
    each([&](Vec<T>& v, int r, int u) { store(c[r] + u * lanes<T>, v, lanes_of(u)); });
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
