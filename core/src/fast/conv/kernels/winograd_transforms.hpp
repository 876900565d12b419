// The changes of basis in Winograd's F(2x2, 3x3) and F(4x4, 3x3), each M * tile * transposed M for a small matrix M.
// A signal's F(4, 3) has M on the right only. The matrices interpolate at 0, infinity, and +-1 for the small tile or
// +-a and +-b for the large one.
#pragma once

#include "fast/simd/vector.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

struct Matrix {
  int rows, columns;
  double at[6][6];
};

constexpr Matrix transposed(const Matrix& m) {
  Matrix result{m.columns, m.rows, {}};
  for (int i = 0; i < 36; ++i) result.at[i / 6][i % 6] = m.at[i % 6][i / 6];
  return result;
}

constexpr Matrix matrix_of(Basis basis, int tile) {
  if (tile == 1) return {1, 1, {{1}}};
  constexpr Matrix input2{4, 4, {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}};
  constexpr Matrix weight2{4, 3, {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  constexpr Matrix output2{2, 4, {{1, 1, 1, 0}, {0, 1, -1, -1}}};
  // Points near 1 lose fewer digits than the textbook's 1 and 2.
  constexpr double a = 0.625, aa = a * a, b = 1.5, bb = b * b;
  constexpr double p = 1 / (2 * aa * (aa - bb)), q = 1 / (2 * bb * (bb - aa));
  // clang-format off
  constexpr Matrix input4{6, 6, {{aa * bb, 0,       -aa - bb, 0,        1, 0},
                                 {0,       -a * bb, -bb,      a,        1, 0},
                                 {0,       a * bb,  -bb,      -a,       1, 0},
                                 {0,       -aa * b, -aa,      b,        1, 0},
                                 {0,       aa * b,  -aa,      -b,       1, 0},
                                 {0,       aa * bb, 0,        -aa - bb, 0, 1}}};
  constexpr Matrix weight4{6, 3, {{1 / (aa * bb), 0,      0},
                                  {p,             p * a,  p * aa},
                                  {p,             -p * a, p * aa},
                                  {q,             q * b,  q * bb},
                                  {q,             -q * b, q * bb},
                                  {0,             0,      1}}};
  constexpr Matrix output4{4, 6, {{1, 1,      1,       1,      1,       0},
                                  {0, a,      -a,      b,      -b,      0},
                                  {0, aa,     aa,      bb,     bb,      0},
                                  {0, aa * a, -aa * a, bb * b, -bb * b, 1}}};
  // clang-format on
  switch (basis) {
    case Basis::input: return tile == 2 ? input2 : input4;
    case Basis::weight: return tile == 2 ? weight2 : weight4;
    case Basis::output: return tile == 2 ? output2 : output4;
    case Basis::output_grad: return transposed(tile == 2 ? output2 : output4);
    default: return transposed(tile == 2 ? weight2 : weight4);
  }
}

// The change along one axis.
template <class T, Basis B, int Outputs>
struct AxisChange {
  static constexpr Matrix m = matrix_of(B, Outputs);

  // The term to start a row's sum with: one that needs no multiplying, if there is one.
  static constexpr int lead(int row) {
    int best = 0;
    for (int j = 0; j < m.columns; ++j) {
      if (m.at[row][best] == 0 || (m.at[row][j] == 1 && m.at[row][best] != 1)) best = j;
    }
    return best;
  }

  // A row of the matrix times a column of vectors. Zeros and ones cost nothing, as they are known when compiling.
  template <int Row>
  static Vec<T> times(const Vec<T> (&v)[m.columns]) {
    constexpr int first = lead(Row);
    Vec<T> sum = v[first];
    if constexpr (m.at[Row][first] != 1) sum *= static_cast<T>(m.at[Row][first]);
    repeat<m.columns>([&](auto j) {
      constexpr double factor = j == first ? 0 : m.at[Row][j];
      if constexpr (factor == 1) {
        sum += v[j];
      } else if constexpr (factor == -1) {
        sum -= v[j];
      } else if constexpr (factor != 0) {
        sum = mul_add(v[j], Vec<T>(static_cast<T>(factor)), sum);
      }
    });
    return sum;
  }
};

template <class T, Basis B, int Height, int Width>
struct BasisChange {
  using Down = AxisChange<T, B, Height>;
  using Across = AxisChange<T, B, Width>;

  // One vector of channels of one tile. Unless it is Whole, only the mask's pixels are read or written.
  template <bool Whole>
  static void change(const Transform<T>& job, Index from, Index to, TileMask mask, Index c) {
    constexpr bool reads_all = Whole || B == Basis::output, writes_all = Whole || B != Basis::output;
    Vec<T> half[Down::m.rows][Across::m.columns];
    for (int x = 0; x < Across::m.columns; ++x, from += job.source.column) {
      const unsigned rows = (mask.columns >> x & 1) != 0 ? mask.rows : 0;
      Vec<T> column[Down::m.columns];
      repeat<Down::m.columns>([&](int y) {
        column[y] = reads_all || (rows >> y & 1) != 0 ? load(job.source.data + (from + y * job.source.row)) : Vec<T>(0);
      });
      repeat<Down::m.rows>([&](auto y) { half[y][x] = Down::template times<y>(column); });
    }
    const VectorEpilogue<T> epilogue(job.epilogue, c);
    const Index used = job.channels - c;  // Lanes.
    for (int y = 0; y < Down::m.rows && (writes_all || (mask.rows >> y & 1) != 0); ++y, to += job.target.row) {
      repeat<Across::m.rows>([&](auto x) {
        if (!writes_all && (mask.columns >> x & 1) == 0) return;
        const Index at = to + x * job.target.column;
        Vec<T> v = Across::template times<x>(half[y]);
        if (B == Basis::output) v = job.addend != nullptr ? epilogue(v, load(job.addend + at, used)) : epilogue(v);
        store(job.target.data + at, v, used);
      });
    }
  }

  // A bit for each pixel along a side of the tile that is in the image.
  static constexpr unsigned all_of(const Matrix& m) { return (1U << (B == Basis::output ? m.rows : m.columns)) - 1; }

  TARN_KERNEL static void run(const Transform<T>& given) {
    const Transform<T> job = given;  // A copy that stores cannot alias.
    constexpr TileMask all{all_of(Down::m), all_of(Across::m)};
    constexpr bool on_image = B != Basis::weight && B != Basis::weight_grad;
    for (Index i = 0; i < job.count; ++i) {
      const TileMask mask = on_image ? job.masks[i] : all;
      const Index from = job.source.origin + job.source.offsets[i];
      const Index to = job.target.offsets[i];
      if (mask.rows == all.rows && mask.columns == all.columns) {
        for (Index c = 0; c < job.channels; c += lanes<T>) change<true>(job, from + c, to + c, mask, c);
      } else {
        for (Index c = 0; c < job.channels; c += lanes<T>) change<false>(job, from + c, to + c, mask, c);
      }
    }
  }
};

template <class T>
void transform(const Transform<T>& job) {
  with_constant<5>(static_cast<Index>(job.basis) + 1, [&]<int N>() {
    constexpr auto basis = static_cast<Basis>(N - 1);
    if (job.tile.height == 1) return BasisChange<T, basis, 1, 4>::run(job);
    job.tile.height == 2 ? BasisChange<T, basis, 2, 2>::run(job) : BasisChange<T, basis, 4, 4>::run(job);
  });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
