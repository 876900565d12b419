// What pooling does with the taps of a vector of windows. A reducer is started, given each tap in row-major order, and
// asked for its result. `add_first` is a quicker `add` for the first tap. A tap that a lane lacks comes as `neutral`.
#pragma once

#include <bit>

#include "fast/simd/rearrange.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T>
using Positions = Vec<Position<T>>;

template <class T>
Positions<T> splat(Index value) {
  return Positions<T>(static_cast<Position<T>>(value));
}

template <class T>
struct Max {
  static constexpr T neutral = -infinity<T>;
  Vec<T> best;
  Mask<T> no_nan;

  void start(Positions<T>) { add_first(Vec<T>(neutral)); }
  void add_first(Vec<T> v) { *this = {v, Mask<T>(true)}; }
  void add(Vec<T> v, Positions<T>) {
    best = max_or_second(v, best);
    no_nan = where_number(no_nan, v);
  }
  Vec<T> value() const {
    if constexpr (sizeof(no_nan) == sizeof(best))
      return best | ~from_bits<T>(no_nan.data);  // All ones is a NaN.
    else
      return select(no_nan, best, Vec<T>(not_a_number<T>));
  }
};

// A tap wins if it is greater or NaN: so the first of equal values wins, and the last NaN.
template <class T>
struct MaxWithIndex {
  static constexpr T neutral = -infinity<T>;
  Vec<T> best;
  Positions<T> winner;

  void start(Positions<T> first_position) { *this = {Vec<T>(neutral), first_position}; }
  void add_first(Vec<T> v) { best = v; }
  void add(Vec<T> v, Positions<T> position) {
#if defined(TARN_AVX512)
    if constexpr (sizeof(T) == 4) {  // The same as below, with one comparison as the mask of the other.
      const __mmask16 stays = _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(v, v, _CMP_ORD_Q), v, best, _CMP_NGT_UQ);
      best = _mm512_mask_blend_ps(stays, v, best);
      winner = _mm512_mask_blend_epi32(stays, position, winner);
      return;
    }
#endif
    const Mask<T> wins = (v > best) | xsimd::isnan(v);
    if constexpr (sizeof(wins) == sizeof(v) && sizeof(T) == 4) {
      // The same as below without blends, which are slow: all ones is a NaN, and a new winner has a later position.
      best = max_or_second(v, best) | from_bits<T>(xsimd::isnan(v).data);
      winner = xsimd::max(winner, position & from_bits<Position<T>>(wins.data));
    } else {
      best = select(wins, v, best);
      winner = select(mask_as<Position<T>>(wins), position, winner);
    }
  }
  Vec<T> value() const { return best; }
};

template <class T>
struct Sum {
  static constexpr T neutral = 0;
  Vec<T> total;

  void start(Positions<T>) { total = Vec<T>(0); }
  void add_first(Vec<T> v) { total = v; }
  void add(Vec<T> v, Positions<T>) { total += v; }
  Vec<T> value() const { return total; }
};

// It starts with the target's own position, and its taps come with their winners.
template <class T>
struct Route {
  static constexpr T neutral = 0;
  Vec<T> total;
  Positions<T> here, hits;

  // -0 + v is v, even for v = -0.
  void start(Positions<T> position) { *this = {Vec<T>(T(-0.0)), position, Positions<T>(0)}; }
  void add(Vec<T> v, Positions<T> winner) {
    const Mask<Position<T>> hit = winner == here;
    total += only_where(mask_as<T>(hit), v);
    hits -= only_where(hit, Positions<T>(-1));  // Adds 1.
  }
  Vec<T> value() const { return total; }
};

template <class R, template <class> class Kind>
constexpr bool is = std::is_same_v<R, Kind<std::remove_const_t<decltype(R::neutral)>>>;

/// Calls body.operator()<R>() with the type of a reducer other than `route`.
template <class T, class Body>
void with_reducer(Reducer reducer, Body body) {
  if (reducer == Reducer::max) body.template operator()<Max<T>>();
  if (reducer == Reducer::max_with_index) body.template operator()<MaxWithIndex<T>>();
  if (reducer == Reducer::sum) body.template operator()<Sum<T>>();
}

/// Divides sums. Multiplying is quicker, and for a power of two, whose fraction bits are 0, it is exact.
template <class T>
class Divider {
 public:
  explicit Divider(T divisor)
      : divides_(std::bit_cast<Position<T>>(divisor) % (Position<T>{1} << (std::numeric_limits<T>::digits - 1)) != 0),
        factor_(divides_ ? divisor : 1 / divisor) {}
  Vec<T> operator()(Vec<T> sum) const { return divides_ ? divide(sum, factor_) : sum * factor_; }

 private:
  bool divides_;
  Vec<T> factor_;
};

template <class R, class T>
Vec<T> or_neutral(Mask<T> present, Vec<T> v) {
  if constexpr (R::neutral == 0) return only_where(present, v);
  return select(present, v, Vec<T>(R::neutral));
}

template <class T>
Index total_of(Positions<T> counts) {
  return fold(counts, [](Positions<T> a, Positions<T> b) { return a + b; });
}

template <class T>
void store_argmax(const ArgmaxOut<T>& out, Index at, Positions<T> positions, Index n) {
  if (out.narrow != nullptr) store(out.narrow + at, positions, n);
  if (out.wide == nullptr) return;
  if constexpr (sizeof(T) == 4) {
    store_widened(out.wide + at, positions, n);
  } else {
    store(out.wide + at, positions, n);
  }
}

/// One line of one unit of a slab.
template <class T>
struct Line {
  const T* source;  ///< The unit's start.
  const Index* rows;
  const Index* rows_end;
  Index target;    ///< The line's start, from the slab's.
  Index position;  ///< Where it starts in its plane, if the target is the input.
};

/// Calls body(slab, line) for each line, with a copy of the slab that stores cannot alias.
template <class T, class Body>
void for_each_line(const Slab<T>& given, Body body) {
  const Slab<T> slab = given;
  const RowList& list = slab.list;
  for (Index unit = 0; unit < slab.units; ++unit) {
    for (Index i = 0; i < list.lines; ++i) {
      body(slab, Line<T>{slab.source + unit * list.source_rows * list.row_pixels * slab.channels,
                         list.rows + list.starts[i], list.rows + list.starts[i + 1],
                         (unit * list.lines + i) * slab.columns * slab.channels, slab.origin + i * slab.columns});
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
