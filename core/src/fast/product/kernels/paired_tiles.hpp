// The product for a panel of only one vector. A plain tile then loads a number of `a` for each multiply-add, and waits
// for those loads. Where two numbers of `a` lie side by side, one load serves both: the even lanes work with the
// first, and the odd lanes with the second. A panel of half a vector then needs half the multiply-adds as well.
#pragma once

#include "fast/product/kernels/lookahead.hpp"
#include "fast/product/kernels/store_tile.hpp"
#include "fast/simd/rearrange.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

inline constexpr int pairs_in_tile = 8;

inline Vec<float> repeated_pair(const float* first) {
  double both = 0;
  std::memcpy(&both, first, sizeof(both));
  return from_bits<float>(Vec<double>(both).data);
}

template <int Halves>
struct PairedSums {
  PairedSums() {
    repeat<pairs_in_tile>([&](int r) { repeat<Halves>([&](int h) { sums[r][h] = Vec<float>(0); }); });
  }

  // Adds the first of each pair times `even`, and the second times `odd`.
  void add(const float* const (&a)[pairs_in_tile], Index at, Vec<float> even, Vec<float> odd) {
    Vec<float> right[Halves];
    repeat<Halves>([&](auto h) { right[h] = shuffle<interleaved<h>>(even, odd); });
    repeat<pairs_in_tile>([&](int r) {
      const Vec<float> left = repeated_pair(a[r] + at);
      repeat<Halves>([&](int h) { sums[r][h] = mul_add(left, right[h], sums[r][h]); });
    });
  }

  Vec<float> of_first(int r) const { return shuffle<every_other<0>>(sums[r][0], sums[r][Halves - 1]); }
  Vec<float> of_second(int r) const { return shuffle<every_other<1>>(sums[r][0], sums[r][Halves - 1]); }

  Vec<float> sums[pairs_in_tile][Halves];
};

// A pair is two terms of one sum. That pays only for half a vector.
template <class T>
TARN_KERNEL void tiles_of_paired_terms(const Product<T>& job, const T* panel, Index column, Lookahead& ahead) {
  const Index pitch = job.b.pitch;
  TileRows<pairs_in_tile> rows;
  for (Index i = 0; i < job.m; i += pairs_in_tile) {
    rows.move_to(job, i, job.m);
    ahead.for_next_tile().fetch_all();
    const float* a[pairs_in_tile];
    Vec<float> sums[pairs_in_tile][1];  // At first, of the terms that have no partner.
    repeat<pairs_in_tile>([&](int r) {
      a[r] = job.a + rows.a[r];
      TARN_KEEP_POINTER(a[r]);
      sums[r][0] = Vec<float>(0);
    });
    PairedSums<1> paired;
    const float* b = panel;
    for (const Index *depth = job.depth, *last = depth + job.k - 1; depth <= last; ++depth, b += pitch) {
      for (; depth < last && depth[1] == depth[0] + 1; depth += 2, b += 2 * pitch)
        paired.add(a, *depth, load(b), load(b + pitch));
      if (depth > last) break;
      Index at = *depth;
      TARN_KEEP_POINTER(at);
      repeat<pairs_in_tile>([&](int r) { sums[r][0] = mul_add(Vec<float>(a[r][at]), load(b), sums[r][0]); });
    }
    repeat<pairs_in_tile>([&](int r) { sums[r][0] += paired.of_first(r) + paired.of_second(r); });
    store_tile(job, sums, column, rows.c);
  }
}

// A pair is two rows. One that has no partner drops what its odd lanes come to.
template <int Halves>
TARN_KERNEL void tiles_of_paired_rows(const Product<float>& job, const float* panel, Index column, Lookahead& ahead) {
  for (Index next = 0; next < job.m;) {
    const float* a[pairs_in_tile];
    Index c_rows[2 * pairs_in_tile];
    repeat<2>([&](int) { ahead.for_next_tile().fetch_all(); });  // It stands for two plain tiles.
    for (int r = 0; r < pairs_in_tile; ++r) {
      const Index first = std::min(next, job.m - 1);
      const bool has_partner = first + 1 < job.m && job.rows[first + 1] == job.rows[first] + 1;
      next = first + (has_partner ? 2 : 1);
      a[r] = job.a + job.rows[first];
      c_rows[2 * r] = job.c_rows[first];
      c_rows[2 * r + 1] = job.c_rows[next - 1];
    }
    PairedSums<Halves> paired;
    const float* b = panel;
    for (const Index *depth = job.depth, *stop = depth + job.k; depth != stop; ++depth, b += job.b.pitch)
      paired.add(a, *depth, load(b), load(b));
    Vec<float> sums[2 * pairs_in_tile][1];
    repeat<pairs_in_tile>([&](int r) {
      sums[2 * r][0] = paired.of_first(r);
      sums[2 * r + 1][0] = c_rows[2 * r + 1] != c_rows[2 * r] ? paired.of_second(r) : sums[2 * r][0];
    });
    store_tile(job, sums, column, c_rows);
  }
}

// Returns false, having done nothing, if `a` has too few pairs. Paired terms round in their own way, so that choice
// must not depend on the rows, which are cut by the thread count. Paired rows give the bits of plain tiles.
template <class T>
bool paired_product(const Product<T>& job, const T* panel, Index column, Lookahead& ahead) {
  constexpr Index least_run = 6;
  const bool is_half = job.n - column <= lanes<float> / 2;
  bool terms_adjoin = job.k >= least_run;
  for (Index p = 1; p < least_run && terms_adjoin; ++p) terms_adjoin = job.depth[p] == job.depth[0] + p;
  if (is_half && terms_adjoin) {
    tiles_of_paired_terms(job, panel, column, ahead);
    return true;
  }
  if (job.m <= pairs_in_tile || job.rows[1] != job.rows[0] + 1) return false;
  (is_half ? tiles_of_paired_rows<1> : tiles_of_paired_rows<2>)(job, panel, column, ahead);
  return true;
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
