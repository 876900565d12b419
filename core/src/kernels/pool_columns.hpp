// Pooling with a lane for each of some neighbouring targets in a line. Each lane has a window of its own.
#pragma once

#include <bit>

#include "fetch.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// What the vectors of a run have in common, which stays in registers. With `Once`, one fetch has all taps of a row.
// With `Even`, no lane lacks any that are fetched.
template <class R, class T, class Fetch, bool Once, bool Even>
class RunWindows {
 public:
  using Reducer = R;

  RunWindows(const Columns<T>& job, const ColumnRun& run)
      : fetch_(job.first + run.column),
        count_(load(job.count + run.column)),
        jump_(cells<T>(job.step * Fetch::width)),
        // Multiplying is quicker, and for a power of two, whose fraction bits are 0, it is exact.
        divides_(std::bit_cast<Cell<T>>(job.divisor) % (Cell<T>{1} << (std::numeric_limits<T>::digits - 1)) != 0),
        factor_(divides_ ? job.divisor : 1 / job.divisor),
        taps_(run.taps),
        step_(job.step * job.channels * Fetch::width),
        source_(job.source),
        routes_(job.routes),
        target_(job.target),
        winners_(job.winners) {}

  // Adds the taps of one row, from element `tap` of the source on. The first of them is at `position` in its plane.
  void add_row(R& reducer, Index tap, Cells<T> position, bool first) const {
    Cells<T> left = count_;
    if (Once) prefetch_ahead(source_ + tap);
    for (Index j = 0; j < (Once ? 1 : taps_); j += Fetch::width, tap += step_) {
      if constexpr (is<R, Route>) {
        fetch_(routes_ + tap, [&](int, Vec<T> winners) { position = from_bits<Cell<T>>(winners.data); });
        if (!Even) position |= only_where(left <= Cells<T>(0), Cells<T>(-1));
      }
      fetch_(source_ + tap, [&](int t, Vec<T> v) {
        if (!Even && !is<R, Route>) v = or_neutral<R>(mask_as<T>(left > cells<T>(t)), v);
        if constexpr (Once && !is<R, Route>) {
          if (first && t == 0) return reducer.begin(v);
        }
        reducer.add(v, position + cells<T>(t));
      });
      left -= cells<T>(Fetch::width);
      position += jump_;
    }
  }

  // Stores the results from element `at` of the target on, but none from `end` on.
  void finish(const R& reducer, Index at, Index end) const {
    Vec<T> value = reducer.value();
    if constexpr (is<R, Sum>) value = divides_ ? divide(value, factor_) : value * factor_;
    prefetch_ahead(target_ + at);
    store(target_ + at, value, end - at);
    if constexpr (is<R, MaxWithIndex>) store_winners(winners_, at, reducer.winner, end - at);
  }

 private:
  Fetch fetch_;
  Cells<T> count_, jump_;
  bool divides_;
  Vec<T> factor_;
  Index taps_, step_;
  const T *source_, *routes_;
  T* target_;
  WinnerSink<T> winners_;
};

// A run, where each line is made from a row of its own. The longer of the two loops goes inside.
template <class Windows, class T>
TARN_KERNEL void sweep_rows(const Columns<T>& job, ColumnRun run) {
  const Windows windows(job, run);
  const Index rows = job.units;
  const bool along = run.repeats > rows || run.repeats >= 4;
  const Index source_step = along ? run.advance : job.source_pitch;
  const Index target_step = along ? job.period : job.target_pitch;
  const Cells<T> pixel_step = cells<T>(along ? run.advance / job.channels : job.list.row_pixels);
  const Index end = rows * job.target_pitch;
  for (Index i = 0; i < (along ? rows : run.repeats); ++i) {
    const Index row = along ? i : 0;
    const Index repeat = along ? 0 : run.repeats - 1 - i;
    Index tap = run.base + row * job.source_pitch + repeat * run.advance;
    Index at = run.column + row * job.target_pitch + repeat * job.period;
    Cells<T> pixel =
        load(job.pixel + run.column + repeat * job.period) + cells<T>(job.origin + row * job.list.row_pixels);
    for (const Index stop = at + (along ? run.repeats : rows) * target_step; at != stop;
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
TARN_KERNEL void sweep_listed(const Columns<T>& given, ColumnRun run) {
  using R = typename Windows::Reducer;
  const Columns<T> job = given;  // A copy that stores cannot alias.
  const RowList& list = job.list;
  const Windows windows(job, run);
  const Index end = job.units * list.lines * job.target_pitch;
  const Index length = run.repeats * job.period;
  Cells<T> hits(0);
  Index line_start = 0;
  for (Index unit = 0, base = run.base; unit < job.units; ++unit, base += list.source_rows * job.source_pitch) {
    const Index* rows_end = list.rows;
    Cells<T> line_position = cells<T>(job.origin);
    for (const Index* start = list.starts + 1; start <= list.starts + list.lines;
         ++start, line_start += job.target_pitch, line_position += cells<T>(job.line_pixels)) {
      const Index* rows = std::exchange(rows_end, list.rows + *start);
      Index at = line_start + run.column;
      const Index stop = at + length;
      if (rows == rows_end) [[unlikely]] {
        for (; at != stop; at += job.period) store(job.target + at, Vec<T>(0), end - at);
        continue;
      }
      const Cell<T>* pixels = job.pixel - line_start;
      const Index first_row = *rows;
      const Cells<T> corner = is<R, Route> ? line_position : cells<T>(job.origin + first_row * list.row_pixels);
      Index tap = base + first_row * job.source_pitch;
      do {
        const Cells<T> position = load(pixels + at) + corner;
        R reducer;
        reducer.start(position);
        windows.add_row(reducer, tap, position, true);
        for (const Index* row = rows + 1; Several && row != rows_end; ++row) {
          const Index down = *row - first_row;
          windows.add_row(reducer, tap + down * job.source_pitch, position + cells<T>(down * list.row_pixels), false);
        }
        if constexpr (is<R, Route>) hits += reducer.hits;
        windows.finish(reducer, at, end);
        tap += run.advance;
      } while ((at += job.period) != stop);
    }
  }
  if constexpr (is<R, Route>) *job.hits += total_of<T>(hits);
}

// Calls body.operator()<Fetch, Once>() with the quickest way to fetch a run's taps.
template <class T, class Body>
void with_fetch(const Columns<T>& job, const ColumnRun& run, Body body) {
  if constexpr (sizeof(T) == 4) {
    const bool dense = job.step * job.channels == 1;  // A window's taps lie side by side.
    const auto once = [&]<class Fetch>() { body.template operator()<Fetch, true>(); };
    if (run.spacing <= Spacing::near) {
      const bool adjacent = run.spacing == Spacing::adjacent;
      if (run.taps == 3 && dense && adjacent) return once.template operator()<Adjacent<3>>();
      if (run.taps <= (dense ? 3 : 1))
        return with_constant<3>(run.taps, [&]<int N>() { once.template operator()<Near<N>>(); });
      return adjacent ? body.template operator()<Adjacent<1>, false>() : body.template operator()<Near<1>, false>();
    }
#if defined(TARN_AVX512)
    if (run.spacing <= Spacing::close && (!dense || run.taps <= 4)) {
      if (!dense || run.taps == 1) return body.template operator()<Close<1>, false>();
      return with_constant<3>(run.taps - 1, [&]<int N>() { once.template operator()<Close<N + 1>>(); });
    }
#endif
    if (dense && run.taps > 1) {
      if (run.spacing == Spacing::alternate && run.taps == 2) return once.template operator()<Alternate>();
      if (run.taps > 4) return body.template operator()<Spread<T, 4>, false>();
      return with_constant<3>(run.taps - 1, [&]<int N>() { once.template operator()<Spread<T, N + 1>>(); });
    }
  }
  body.template operator()<Spread<T, 1>, false>();
}

template <class R, class T>
void pool_run(const Columns<T>& job, const ColumnRun& run) {
  using Any = RunWindows<R, T, Spread<T, 1>, false, false>;
  // Listed rows are meant for windows that do not overlap, so only the loops that those need are built.
  if constexpr (sizeof(T) == 4 && (is<R, Sum> || is<R, Route>)) {
    if (job.list.rows != nullptr && job.list.most <= 1 && run.spacing <= Spacing::near && run.taps == 1) {
      return run.even ? sweep_listed<RunWindows<R, T, Near<1>, true, true>, false>(job, run)
                      : sweep_listed<RunWindows<R, T, Near<1>, true, false>, false>(job, run);
    }
  }
  if constexpr (is<R, Route>) {
    if constexpr (sizeof(T) == 4) {
      if (run.spacing == Spacing::adjacent && run.even)
        return sweep_listed<RunWindows<R, T, Adjacent<1>, false, true>, true>(job, run);
      if (run.spacing <= Spacing::near) return sweep_listed<RunWindows<R, T, Near<1>, false, false>, true>(job, run);
    }
    sweep_listed<Any, true>(job, run);
  } else {
    with_fetch(job, run, [&]<class Fetch, bool Once>() {
      using Even = RunWindows<R, T, Fetch, Once, sizeof(T) == 4>;
      const bool even = run.even && run.taps % Fetch::width == 0;
      if (job.list.rows == nullptr)
        return even ? sweep_rows<Even>(job, run) : sweep_rows<RunWindows<R, T, Fetch, Once, false>>(job, run);
      if constexpr (Once && Fetch::spacing > Spacing::near) {
        if (even) return sweep_listed<Even, true>(job, run);
      }
      sweep_listed<Any, true>(job, run);
    });
  }
}

template <class R, class T>
void pool_columns(const Columns<T>& job) {
  // A line's last vector may spill into the next line, so it goes before the others.
  for (const ColumnRun* run = job.runs + job.run_count; run-- != job.runs;) pool_run<R>(job, *run);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
