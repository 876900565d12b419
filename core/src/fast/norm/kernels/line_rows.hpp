// Kernels that work on whole lines along one axis, while a line is in the cache. Each is written once, for two kinds of
// line: a contiguous one, whose vectors are folded, and a vector's worth of lines that lie side by side.
#pragma once

#include "fast/simd/functions.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T, bool SideBySide>
struct LineView {
  using V = Vec<T>;
  static constexpr Index advance = SideBySide ? 1 : lanes<T>;

  // Lanes in use at position i.
  Index lanes_used(Index i) const { return SideBySide ? width : length - i; }
  V get(const T* data, Index i) const { return load(data + start + i * step, lanes_used(i)); }
  void put(T* data, Index i, V v) const { store(data + start + i * step, v, lanes_used(i)); }
  V first(const T* data) const { return SideBySide ? get(data, 0) : V(data[start]); }
  V positions(Index i) const { return SideBySide ? V(static_cast<T>(i)) : lane_numbers<T>() + static_cast<T>(i); }

  // For values that all lines share, one for each position.
  V shared(const T* values, Index i) const { return SideBySide ? V(values[i]) : load(values + i); }
  void add_to_shared(T* sums, Index i, V v) const {
    T* place = sums + i * (SideBySide ? lanes<T> : 1);
    store(place, load(place, lanes_used(i)) + v, lanes_used(i));
  }

  template <class Body>
  void each(Body body) const {
    for (Index i = 0; i < length; i += advance) body(i);
  }

  // Merges term(i) over the line, into each of its lanes. Going by blocks keeps a long sum accurate.
  template <class Merge, class Term>
  V reduce(T neutral, Merge merge, Term term) const {
    V total(neutral);
    for (Index i = 0; i < length;) {
      V block(neutral);
      for (const Index end = std::min(length, i + 128 * advance); i < end; i += advance)
        block = merge(block, SideBySide ? term(i) : first_lanes(term(i), lanes_used(i), neutral));
      total = merge(total, block);
    }
    return SideBySide ? total : V(fold(total, merge));
  }
  template <class Term>
  V sum(Term term) const {
    return reduce(
        0, [](V a, V b) { return a + b; }, term);
  }
  template <class Term>
  V mean(Term term) const {
    return divide(sum(term), V(static_cast<T>(length)));
  }
  // It may pass over a NaN.
  template <class Term>
  V max(Term term) const {
    return reduce(
        -infinity<T>, [](V a, V b) { return max_or_second(a, b); }, term);
  }

  Index number, start, length, step, width;
};

template <class T, class Body>
void for_lines(Lines lines, Body body) {
  if (lines.step == 1) {
    for (Index i = 0; i < lines.count; ++i) body(LineView<T, false>{i, i * lines.length, lines.length, 1, 1});
  } else {
    for (Index i = 0; i < lines.count; i += lanes<T>)
      body(LineView<T, true>{i, i, lines.length, lines.step, lines.count - i});
  }
}

// Less its maximum, a line has the same softmax, and its exp cannot overflow.
template <class T>
TARN_KERNEL void softmax(Lines lines, bool log, const T* x, T* y) {
  for_lines<T>(lines, [=](auto line) {
    const Vec<T> top = line.max([&](Index i) { return line.get(x, i); });
    const Vec<T> total = line.sum([&](Index i) {
      const Vec<T> term = exponential(line.get(x, i) - top);
      if (!log) line.put(y, i, term);
      return term;
    });
    if (log) return line.each([&, shift = logarithm(total)](Index i) { line.put(y, i, line.get(x, i) - top - shift); });
    line.each([&, scale = divide(Vec<T>(1), total)](Index i) { line.put(y, i, line.get(y, i) * scale); });
  });
}

template <class T>
TARN_KERNEL void softmax_grad(Lines lines, bool log, const T* y, const T* grad, T* dx) {
  for_lines<T>(lines, [=](auto line) {
    if (log) {
      const Vec<T> total = line.sum([&](Index i) { return line.get(grad, i); });
      line.each([&](Index i) { line.put(dx, i, line.get(grad, i) - exponential(line.get(y, i)) * total); });
    } else {
      const Vec<T> total = line.sum([&](Index i) { return line.get(grad, i) * line.get(y, i); });
      line.each([&](Index i) { line.put(dx, i, line.get(y, i) * (line.get(grad, i) - total)); });
    }
  });
}

template <class T>
struct LineMoments {
  // The mean is taken about the first element, so that a constant's is exact.
  template <class L>
  LineMoments(const L& line, const LineNorm<T>& norm) : mean(line.first(norm.x)) {
    mean += line.mean([&](Index i) { return line.get(norm.x, i) - mean; });
    const Vec<T> variance = line.mean([&](Index i) {
      const Vec<T> centred = line.get(norm.x, i) - mean;
      return centred * centred;
    });
    inverse_deviation = divide(Vec<T>(1), square_root(variance + norm.eps));
  }
  Vec<T> normalized(Vec<T> x) const { return (x - mean) * inverse_deviation; }

  Vec<T> mean, inverse_deviation;
};

template <class T>
TARN_KERNEL void layer_norm(Lines lines, const LineNorm<T>& given, T* y) {
  for_lines<T>(lines, [=, norm = given](auto line) {
    const LineMoments<T> moments(line, norm);
    line.each([&](Index i) {
      const Vec<T> normalized = moments.normalized(line.get(norm.x, i));
      line.put(y, i, mul_add(normalized, line.shared(norm.weight, i), line.shared(norm.bias, i)));
    });
  });
}

// The two means are how the line's own mean and variance move with x.
template <class T>
TARN_KERNEL void layer_norm_grad(Lines lines, const LineNorm<T>& given, const T* grad, T* dx, T* sums) {
  T* bias_sums = sums + lines.length * (lines.step == 1 ? 1 : lanes<T>);
  for_lines<T>(lines, [=, norm = given](auto line) {
    const LineMoments<T> moments(line, norm);
    const auto normalized = [&](Index i) { return moments.normalized(line.get(norm.x, i)); };
    const auto scaled_grad = [&](Index i) { return line.get(grad, i) * line.shared(norm.weight, i); };
    const Vec<T> offset = line.mean(scaled_grad);
    const Vec<T> slope = line.mean([&](Index i) { return scaled_grad(i) * normalized(i); });
    line.each([&](Index i) {
      const Vec<T> n = normalized(i);
      const Vec<T> g = line.get(grad, i);
      line.put(dx, i, (scaled_grad(i) - mul_add(n, slope, offset)) * moments.inverse_deviation);
      line.add_to_shared(sums, i, g * n);
      line.add_to_shared(bias_sums, i, g);
    });
  });
}

// Selection: each round finds the best value that comes after the last round's, and then its first position.
template <class T>
TARN_KERNEL bool rank(Lines lines, const core::Ranking& given, const T* x, T* positions) {
  using V = Vec<T>;
  const core::Ranking ranking = given;
  const V direction(ranking.largest ? T(1) : T(-1));
  const V lowest(-infinity<T>);
  auto met_nan = math::isnan(direction);
  for_lines<T>(lines, [&](auto line) {
    V last_value(infinity<T>);
    V last_position(-1);
    const auto value = [&](Index i) { return line.get(x, i) * direction; };
    const auto is_left = [&](Index i) {
      return value(i) < last_value || (value(i) == last_value && line.positions(i) > last_position);
    };
    line.each([&](Index i) { met_nan = met_nan || math::isnan(line.get(x, i)); });
    for (Index place = -ranking.first; place < ranking.count; ++place) {
      const V best = line.max([&](Index i) { return select(is_left(i), value(i), lowest); });
      const V after = select(best == last_value, last_position, V(-1));
      last_position = -line.max(
          [&](Index i) { return select(value(i) == best && line.positions(i) > after, -line.positions(i), lowest); });
      last_value = best;
      if (place < 0) continue;
      store(positions + line.number * (line.step == 1 ? ranking.count : 1) + place * line.step, last_position,
            line.width);
    }
  });
  return !any(met_nan);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
