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
[[maybe_unused]] constexpr Index block_depth = 128;

void parallel_for(Index count, const std::function<void(Index)>& work) {
  // Start a std::thread for each further core of std::thread::hardware_concurrency(). Let them and this thread take
  // numbers from one std::atomic counter until none are left, and then join them.
  todo("parallel_for");
}

void pack(const Array& block, Index width, float* panel) {
  // panel[k * width + j] is block[k][j], or 0 beyond the block's last column.
  todo("pack");
}

void multiply_tile(const float* a, const float* b, Index depth, float* tile) {
  // Keep `Vector sums[tile_rows][vectors_in_row]`, and set each to Vector(0.0F) first. For each k, add a[k][i] times
  // row k of b to row i of the sums. Store them only at the end, so that they stay in registers.
  todo("multiply_tile");
}

Array fast_matmul(const Array& a, const Array& b) {
  // Follow the loops in chapter 8. `slice` and `transpose` give `pack` its blocks. At the edges a block is smaller
  // than a tile: the panels are filled up with zeros, and you add only the part of the tile that lies in the result.
  // Each call of `work` needs a panel of b and a tile of its own.
  todo("fast_matmul");
}

}  // namespace pond
