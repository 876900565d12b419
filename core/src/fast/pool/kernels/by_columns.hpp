// Pooling with a lane for each of some neighbouring targets in a line. Each lane has a window of its own.
#pragma once

#include "fast/pool/kernels/fetch.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// What the vectors of a run have in common, which stays in registers. With `Once`, one fetch has all taps of a row.
// With `Full`, no lane lacks any that are fetched.
template <class R, class T, class Fetch, bool Once, bool Full>
class RunWindows {
 public:
  using Reducer = R;

  RunWindows(const Slab<T>& slab, const ColumnRun& run)
      : fetch_(slab.by_lane.first + run.column),
        count_(load(slab.by_lane.count + run.column)),
        jump_(splat<T>(slab.step * Fetch::width)),
        divided_(slab.divisor),
        taps_(run.taps),
        step_(slab.step * slab.channels * Fetch::width),
        source_(slab.source),
        argmax_bits_(reinterpret_cast<const T*>(slab.positions)),
        target_(slab.target),
        argmax_(slab.argmax) {}

  // Adds the taps of one row, from element `tap` of the source on. The first of them is at `position` in its plane.
  void add_row(R& reducer, Index tap, Positions<T> position, bool first) const {
    Positions<T> left = count_;
    if (Once) prefetch_ahead(source_ + tap);
    for (Index j = 0; j < (Once ? 1 : taps_); j += Fetch::width, tap += step_) {
      if constexpr (is<R, Route>) {  // The position is then the argmax of the tap.
        fetch_(argmax_bits_ + tap, [&](int, Vec<T> bits) { position = from_bits<Position<T>>(bits.data); });
        if (!Full) position |= only_where(left <= Positions<T>(0), Positions<T>(-1));
      }
      fetch_(source_ + tap, [&](int t, Vec<T> v) {
        if (!Full && !is<R, Route>) v = or_neutral<R>(mask_as<T>(left > splat<T>(t)), v);
        if constexpr (Once && !is<R, Route>) {
          if (first && t == 0) return reducer.add_first(v);
        }
        reducer.add(v, position + splat<T>(t));
      });
      left -= splat<T>(Fetch::width);
      position += jump_;
    }
  }

  // Stores the results from element `at` of the target on, but none from `end` on.
  void finish(const R& reducer, Index at, Index end) const {
    Vec<T> value = reducer.value();
    if constexpr (is<R, Sum>) value = divided_(value);
    prefetch_ahead(target_ + at);
    store(target_ + at, value, end - at);
    if constexpr (is<R, MaxWithIndex>) store_argmax(argmax_, at, reducer.winner, end - at);
  }

 private:
  Fetch fetch_;
  Positions<T> count_, jump_;
  Divider<T> divided_;
  Index taps_, step_;
  const T *source_, *argmax_bits_;  // Positions are fetched with the shuffles of values.
  T* target_;
  ArgmaxOut<T> argmax_;
};

// A run, where each line is made from a row of its own. The longer of the two loops goes inside.
template <class Windows, class T>
TARN_KERNEL void sweep_rows(const Slab<T>& slab, ColumnRun run) {
  const Windows windows(slab, run);
  const Index rows = slab.units;
  const bool repeats_inside = run.repeats > rows || run.repeats >= 4;
  const Index source_step = repeats_inside ? run.advance : slab.by_lane.source_pitch;
  const Index target_step = repeats_inside ? slab.by_lane.period : slab.by_lane.target_pitch;
  const Positions<T> pixel_step = splat<T>(repeats_inside ? run.advance / slab.channels : slab.list.row_pixels);
  const Index end = rows * slab.by_lane.target_pitch;
  for (Index i = 0; i < (repeats_inside ? rows : run.repeats); ++i) {
    const Index row = repeats_inside ? i : 0;
    const Index nth = repeats_inside ? 0 : run.repeats - 1 - i;
    Index tap = run.base + row * slab.by_lane.source_pitch + nth * run.advance;
    Index at = run.column + row * slab.by_lane.target_pitch + nth * slab.by_lane.period;
    Positions<T> pixel = load(slab.by_lane.pixel + run.column + nth * slab.by_lane.period) +
                         splat<T>(slab.origin + row * slab.list.row_pixels);
    for (const Index stop = at + (repeats_inside ? run.repeats : rows) * target_step; at != stop;
         at += target_step, tap += source_step, pixel += pixel_step) {
      typename Windows::Reducer reducer;
      reducer.start(pixel);
      windows.add_row(reducer, tap, pixel, true);
      windows.finish(reducer, at, end);
    }
  }
}

// A run, where each line is made from the rows of a list. With `Several`, that may be more than one.
template <class Windows, bool Several, class T>
TARN_KERNEL void sweep_listed(const Slab<T>& given, ColumnRun run) {
  using R = typename Windows::Reducer;
  const Slab<T> slab = given;  // A copy that stores cannot alias.
  const RowList& list = slab.list;
  const Windows windows(slab, run);
  const Index end = slab.units * list.lines * slab.by_lane.target_pitch;
  const Index length = run.repeats * slab.by_lane.period;
  Positions<T> hits(0);
  Index line_start = 0;
  for (Index unit = 0, base = run.base; unit < slab.units;
       ++unit, base += list.source_rows * slab.by_lane.source_pitch) {
    const Index* rows_end = list.rows;
    Positions<T> line_position = splat<T>(slab.origin);
    for (const Index* start = list.starts + 1; start <= list.starts + list.lines;
         ++start, line_start += slab.by_lane.target_pitch, line_position += splat<T>(slab.columns)) {
      const Index* rows = std::exchange(rows_end, list.rows + *start);
      Index at = line_start + run.column;
      const Index stop = at + length;
      if (rows == rows_end) [[unlikely]] {
        for (; at != stop; at += slab.by_lane.period) store(slab.target + at, Vec<T>(0), end - at);
        continue;
      }
      const Position<T>* pixels = slab.by_lane.pixel - line_start;
      const Index first_row = *rows;
      const Positions<T> corner = is<R, Route> ? line_position : splat<T>(slab.origin + first_row * list.row_pixels);
      Index tap = base + first_row * slab.by_lane.source_pitch;
      do {
        const Positions<T> position = load(pixels + at) + corner;
        R reducer;
        reducer.start(position);
        windows.add_row(reducer, tap, position, true);
        for (const Index* row = rows + 1; Several && row != rows_end; ++row) {
          const Index down = *row - first_row;
          windows.add_row(reducer, tap + down * slab.by_lane.source_pitch, position + splat<T>(down * list.row_pixels),
                          false);
        }
        if constexpr (is<R, Route>) hits += reducer.hits;
        windows.finish(reducer, at, end);
        tap += run.advance;
      } while ((at += slab.by_lane.period) != stop);
    }
  }
  if constexpr (is<R, Route>) *slab.hits += total_of<T>(hits);
}

// Calls body.operator()<Fetch, Once>() with the quickest way to fetch a run's taps.
template <class T, class Body>
void with_fetch(const Slab<T>& slab, const ColumnRun& run, Body body) {
  if constexpr (sizeof(T) == 4) {
    const bool dense = slab.step * slab.channels == 1;  // A window's taps lie side by side.
    const auto once = [&]<class Fetch>() { body.template operator()<Fetch, true>(); };
    if (run.spacing <= Spacing::in_one_vector) {
      const bool adjacent = run.spacing == Spacing::adjacent;
      if (run.taps == 3 && dense && adjacent) return once.template operator()<Adjacent<3>>();
      if (run.taps <= (dense ? 3 : 1))
        return with_constant<3>(run.taps, [&]<int N>() { once.template operator()<Permuted<N>>(); });
      return adjacent ? body.template operator()<Adjacent<1>, false>() : body.template operator()<Permuted<1>, false>();
    }
#if defined(TARN_AVX512)
    if (run.spacing <= Spacing::in_two_vectors && (!dense || run.taps <= 4)) {
      if (!dense || run.taps == 1) return body.template operator()<PermutedPair<1>, false>();
      return with_constant<3>(run.taps - 1, [&]<int N>() { once.template operator()<PermutedPair<N + 1>>(); });
    }
#endif
    if (dense && run.taps > 1) {
      if (run.spacing == Spacing::alternate && run.taps == 2) return once.template operator()<Alternate>();
      if (run.taps > 4) return body.template operator()<Gathered<T, 4>, false>();
      return with_constant<3>(run.taps - 1, [&]<int N>() { once.template operator()<Gathered<T, N + 1>>(); });
    }
  }
  body.template operator()<Gathered<T, 1>, false>();
}

template <class R, class T>
void pool_run(const Slab<T>& slab, const ColumnRun& run) {
  using Any = RunWindows<R, T, Gathered<T, 1>, false, false>;
  // Listed rows are meant for windows that do not overlap, so only the loops that those need are built.
  if constexpr (sizeof(T) == 4 && (is<R, Sum> || is<R, Route>)) {
    if (slab.list.rows != nullptr && slab.list.most <= 1 && run.spacing <= Spacing::in_one_vector && run.taps == 1) {
      return run.full ? sweep_listed<RunWindows<R, T, Permuted<1>, /*Once*/ true, /*Full*/ true>, /*Several*/ false>(
                            slab, run)
                      : sweep_listed<RunWindows<R, T, Permuted<1>, /*Once*/ true, /*Full*/ false>, /*Several*/ false>(
                            slab, run);
    }
  }
  if constexpr (is<R, Route>) {
    if constexpr (sizeof(T) == 4) {
      if (run.spacing == Spacing::adjacent && run.full)
        return sweep_listed<RunWindows<R, T, Adjacent<1>, /*Once*/ false, /*Full*/ true>, /*Several*/ true>(slab, run);
      if (run.spacing <= Spacing::in_one_vector)
        return sweep_listed<RunWindows<R, T, Permuted<1>, /*Once*/ false, /*Full*/ false>, /*Several*/ true>(slab, run);
    }
    sweep_listed<Any, true>(slab, run);
  } else {
    with_fetch(slab, run, [&]<class Fetch, bool Once>() {
      using Full = RunWindows<R, T, Fetch, Once, sizeof(T) == 4>;
      const bool full = run.full && run.taps % Fetch::width == 0;
      if (slab.list.rows == nullptr)
        return full ? sweep_rows<Full>(slab, run) : sweep_rows<RunWindows<R, T, Fetch, Once, false>>(slab, run);
      if constexpr (Once && Fetch::spacing > Spacing::in_one_vector) {
        if (full) return sweep_listed<Full, true>(slab, run);
      }
      sweep_listed<Any, true>(slab, run);
    });
  }
}

template <class T>
TARN_KERNEL void by_columns(Reducer reducer, const Slab<T>& slab) {
  // A line's last vector may spill into the next line, so it goes before the others.
  for (const ColumnRun* run = slab.by_lane.runs + slab.by_lane.run_count; run-- != slab.by_lane.runs;) {
    if (reducer == Reducer::route) pool_run<Route<T>>(slab, *run);
    with_reducer<T>(reducer, [&]<class R>() { pool_run<R>(slab, *run); });
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
