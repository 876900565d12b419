// Pooling along rows, with a lane for each of some neighbouring targets. Each lane has a window of its own.
#pragma once

#include <bit>

#include "reducers.hpp"
#include "transpose.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Ways to fetch the taps of a vector of windows. Each calls use(t, vector) for `width` taps from `tap` on, where lane
// i of the vector is tap[offsets[i] + t].

// The offsets are 0, 1, 2, ..., as at stride 1.
template <class T>
struct Adjacent {
  static constexpr int width = 1;
  explicit Adjacent(const Cell<T>*) {}
  void operator()(const T* tap, auto use) const { use(0, load(tap)); }
};

// The offsets are 0, 2, 4, ..., as at stride 2.
template <class T>
struct Alternate {
  static constexpr int width = 2;
  template <Index First>
  static constexpr Index every_other(Index lane) {
    return 2 * lane + First;
  }
  explicit Alternate(const Cell<T>*) {}
  void operator()(const T* tap, auto use) const {
    const Vec<T> low = load(tap);
    const Vec<T> high = load(tap + lanes<T>);
    use(0, shuffle<every_other<0>>(low, high));
    use(1, shuffle<every_other<1>>(low, high));
  }
};

// The offsets are less than a vector's length, as in backward passes.
template <class T>
struct Near {
  static constexpr int width = 1;
  explicit Near(const Cell<T>* first) : offsets(load(first)) {}
  void operator()(const T* tap, auto use) const { use(0, pick(tap, offsets)); }
  Cells<T> offsets;
};

// Any offsets. Loading four floats for each lane and transposing them costs less than gathering two.
template <class T, int Width>
struct Spread {
  static constexpr int width = Width;
  explicit Spread(const Cell<T>* first) {
    repeat<lanes<T>>([&](int i) { offsets[i] = first[i]; });
  }
  void operator()(const T* tap, auto use) const {
    if constexpr (Width == 1) {
      use(0, gather(tap, +offsets));
    } else {
      Vec<T> quads[4];
      repeat<4>([&](int i) { quads[i] = load_quads(tap, offsets + i); });
      transpose_square<T, 4>(quads);
      repeat<Width>([&](int t) { use(t, quads[t]); });
    }
  }
  Index offsets[lanes<T>];
};

// A run in all rows. With `Once`, one fetch has all taps. With `Even`, no lane lacks any that are fetched.
template <class R, class T, class Fetch, bool Once, bool Even>
TARN_KERNEL void pool_run(const Columns<T>& job, const ColumnRun& given) {
  const ColumnRun run = given;  // Copies that stores cannot alias.
  const Index step = job.step * job.channels;
  const WinnerSink<T> winners = job.winners;
  const Fetch fetch(job.first + run.column);
  const Cells<T> count = load(job.count + run.column);
  const Cells<T> jump = cells<T>(job.step * Fetch::width);

  const auto reduce = [&](const T* tap, Cells<T> position) {
    R reducer;
    reducer.start(position);
    Cells<T> left = count;
    for (Index j = 0; j < (Once ? 1 : run.taps); j += Fetch::width, tap += step * Fetch::width) {
      fetch(tap, [&](int t, Vec<T> v) {
        if (!Even) v = or_neutral<R>(mask_as<T>(left > cells<T>(t)), v);
        Once&& t == 0 ? reducer.begin(v) : reducer.add(v, position + cells<T>(t));
      });
      left -= cells<T>(Fetch::width);
      position += jump;
    }
    return reducer;
  };
  // The longer of the two loops goes inside.
  const bool along = run.repeats > job.rows || run.repeats >= 8;
  const Index outer = along ? job.rows : run.repeats;
  const Index inner = along ? run.repeats : job.rows;
  const Index source_step = along ? run.advance : job.source_pitch;
  const Index target_step = along ? job.period : job.target_pitch;
  const Cells<T> pixel_step = cells<T>(along ? run.advance / job.channels : 0);
  const Index end = job.rows * job.target_pitch;
  T* target = job.target;
  // Multiplying is quicker, and for a power of two, whose fraction bits are 0, it is exact.
  const bool divides =
      (std::bit_cast<Cell<T>>(job.divisor) & ((Cell<T>{1} << (std::numeric_limits<T>::digits - 1)) - 1)) != 0;
  const Vec<T> factor(divides ? job.divisor : 1 / job.divisor);
  for (Index i = 0; i < outer; ++i) {
    const T* tap = job.source + run.base + i * (along ? job.source_pitch : run.advance);
    Index at = run.column + i * (along ? job.target_pitch : job.period);
    Cells<T> pixel = load(job.pixel + run.column) + cells<T>(job.origin + (along ? 0 : i * run.advance / job.channels));
    for (const Index stop = at + inner * target_step; at != stop;
         at += target_step, tap += source_step, pixel += pixel_step) {
      const R reducer = reduce(tap, pixel);
      Vec<T> value = reducer.value();
      if constexpr (is<R, Sum>) value = divides ? value / factor : value * factor;
      store(target + at, value, end - at);
      if constexpr (is<R, MaxWithIndex>) store_winners(winners, at, reducer.winner, end - at);
    }
  }
}

template <class R, class T>
void pool_columns(const Columns<T>& job) {
  // A row's last vector may spill into the next row, so it goes before the others.
  for (const ColumnRun* run = job.runs + job.run_count; run-- != job.runs;) {
    const auto with = [&]<class Fetch, bool Once>() {
      const bool even = run->even && run->taps % Fetch::width == 0;
      even ? pool_run<R, T, Fetch, Once, true>(job, *run) : pool_run<R, T, Fetch, Once, false>(job, *run);
    };
    if constexpr (sizeof(T) == 4) {
      const bool quads = job.step * job.channels == 1 && run->taps > 1;
      if (run->spacing == Spacing::adjacent) {
        with.template operator()<Adjacent<T>, false>();
      } else if (run->spacing == Spacing::alternate && quads && run->taps == 2) {
        with.template operator()<Alternate<T>, true>();
      } else if (run->spacing == Spacing::near) {
        run->taps == 1 ? with.template operator()<Near<T>, true>() : with.template operator()<Near<T>, false>();
      } else if (quads && run->taps <= 4) {
        with_constant<3>(run->taps - 1, [&]<int N>() { with.template operator()<Spread<T, N + 1>, true>(); });
      } else {
        quads ? with.template operator()<Spread<T, 4>, false>() : with.template operator()<Spread<T, 1>, false>();
      }
    } else {
      with.template operator()<Spread<T, 1>, false>();
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
