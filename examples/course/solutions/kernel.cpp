// Step 10: a matrix product that is blocked, vectorised and threaded. Read "A fast matrix product" in chapter 8.
#include <algorithm>
#include <atomic>
#include <thread>
#include <xsimd/xsimd.hpp>

#include "pond/pond.hpp"

namespace pond {

// The widest vector of floats that this processor has. Vector(x) has x in each lane. There are also
// Vector::load_unaligned(pointer), vector.store_unaligned(pointer), and xsimd::fma(a, b, c), which is a * b + c.
using Vector = xsimd::batch<float>;
constexpr Index lanes = Vector::size;

// Twelve vectors of sums, three of b and one of a fill the 16 registers of AVX2.
constexpr Index vectors_in_row = 3;
const Index tile_rows = 4, tile_columns = vectors_in_row * lanes;
// A panel of b with so many rows stays in the fastest cache.
constexpr Index block_depth = 128;

void parallel_for(Index count, const std::function<void(Index)>& work) {
  std::atomic<Index> next = 0;
  const auto take_turns = [&] {
    for (Index i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::thread> helpers;
  while (std::ssize(helpers) + 1 < std::min<Index>(std::thread::hardware_concurrency(), count))
    helpers.emplace_back(take_turns);
  take_turns();
  for (std::thread& helper : helpers) helper.join();
}

void pack(const Array& block, Index width, float* panel) {
  const Index columns = block.shape[1], step = block.strides[1];
  for (Index k = 0; k < block.shape[0]; ++k, panel += width) {
    const float* row = block.data + k * block.strides[0];
    for (Index j = 0; j < columns; ++j) panel[j] = row[j * step];
    std::fill(panel + columns, panel + width, 0.0F);
  }
}

void multiply_tile(const float* a, const float* b, Index depth, float* tile) {
  Vector sums[tile_rows][vectors_in_row];
  for (auto& row : sums) std::ranges::fill(row, Vector(0.0F));
  for (Index k = 0; k < depth; ++k, a += tile_rows, b += tile_columns) {
    for (Index i = 0; i < tile_rows; ++i) {
      for (Index v = 0; v < vectors_in_row; ++v)
        sums[i][v] = xsimd::fma(Vector(a[i]), Vector::load_unaligned(b + v * lanes), sums[i][v]);
    }
  }
  for (Index i = 0; i < tile_rows; ++i) {
    for (Index v = 0; v < vectors_in_row; ++v) sums[i][v].store_unaligned(tile + i * tile_columns + v * lanes);
  }
}

Array fast_matmul(const Array& a, const Array& b) {
  const Index rows = a.shape[0], depth = a.shape[1], columns = b.shape[1];
  const auto tiles_for = [](Index size, Index tile_size) { return (size + tile_size - 1) / tile_size; };
  std::vector<float> a_panels(tiles_for(rows, tile_rows) * tile_rows * depth);
  for (Index top = 0; top < rows; top += tile_rows)
    pack(transpose(slice(a, 0, top, std::min(tile_rows, rows - top))), tile_rows, a_panels.data() + top * depth);

  Array c = zeros({rows, columns});
  parallel_for(tiles_for(columns, tile_columns), [&](Index strip) {
    const Index left = strip * tile_columns, width = std::min(tile_columns, columns - left);
    const Array b_strip = slice(b, 1, left, width);
    alignas(Vector) float b_panel[block_depth * tile_columns], tile[tile_rows * tile_columns];
    for (Index k = 0; k < depth; k += block_depth) {
      const Index steps = std::min(block_depth, depth - k);
      pack(slice(b_strip, 0, k, steps), tile_columns, b_panel);
      for (Index top = 0; top < rows; top += tile_rows) {
        multiply_tile(a_panels.data() + top * depth + k * tile_rows, b_panel, steps, tile);
        for (Index i = 0; i < std::min(tile_rows, rows - top); ++i) {
          for (Index j = 0; j < width; ++j) c.data[(top + i) * columns + left + j] += tile[i * tile_columns + j];
        }
      }
    }
  });
  return c;
}

}  // namespace pond
