#include "separable.hpp"

#include <limits>
#include <numeric>

namespace tarn::core {

using kernels::ColumnRun;
using kernels::Reducer;
using kernels::Slab;
using kernels::Spacing;

template <class T>
void ColumnTable<T>::assign(const Slab<T>& slab, Pass pass, Index period, Index rows) {
  const Index channels = slab.channels;
  const Index columns = rows * slab.columns * channels;
  const Index vectors = ceil_div(columns, lanes_);
  for (std::vector<Cell>* table : {&first_, &count_, &pixel_})
    table->resize(static_cast<std::size_t>(vectors * lanes_));
  rows_ = rows;
  overrun_ = 0;
  job_ = {.first = first_.data(),
          .count = count_.data(),
          .pixel = pixel_.data(),
          .step = slab.step,
          .channels = channels,
          .period = std::lcm(period * channels, lanes_),
          .source_pitch = rows * slab.list.row_pixels * channels,
          .target_pitch = columns,
          .line_pixels = slab.columns};
  const Index down = slab.list.is_flat() ? 0 : slab.list.row_pixels;
  std::size_t at = 0;
  for (Index row = 0; row < rows; ++row) {
    for (Index w = 0; w < slab.columns; ++w) {
      const Window window = slab.windows[w];
      for (Index c = 0; c < channels; ++c, ++at) {
        first_[at] = static_cast<Cell>((row * slab.list.row_pixels + window.first) * channels + c);
        count_[at] = static_cast<Cell>(window.count);
        pixel_[at] = static_cast<Cell>(pass == Pass::forward ? row * down + window.first : w);
      }
    }
  }
  std::fill(pixel_.begin() + columns, pixel_.end(), std::numeric_limits<Cell>::min());  // No winner is there.
  runs_.clear();
  run_of_.clear();
  for (Index column = 0; column < columns; column += lanes_) {
    const ColumnRun next = describe(column);
    const std::size_t earlier = column >= job_.period ? *(run_of_.end() - job_.period / lanes_) : runs_.size();
    const bool joins = earlier < runs_.size() && continues(runs_[earlier], next);
    run_of_.push_back(joins ? earlier : runs_.size());
    if (!joins) {
      runs_.push_back(next);
    } else if (runs_[earlier].repeats++ == 1) {
      runs_[earlier].advance = next.base - runs_[earlier].base;
    }
  }
  for (const ColumnRun& run : runs_) {
    const Index widest = *std::max_element(first_.begin() + run.column, first_.begin() + run.column + lanes_);
    const Index last_tap = run.base + (run.repeats - 1) * run.advance + widest + (run.taps - 1) * slab.step * channels;
    overrun_ = std::max(overrun_, last_tap + 2 * lanes_ - job_.source_pitch);
  }
  job_.runs = runs_.data();
  job_.run_count = std::ssize(runs_);
}

// One vector as a run of its own. Its entries in `first_` come to count from the least.
template <class T>
ColumnRun ColumnTable<T>::describe(Index column) {
  Cell* first = first_.data() + column;
  const Cell* count = count_.data() + column;
  const Index used = std::min(lanes_, job_.target_pitch - column);
  Cell low = std::numeric_limits<Cell>::max();
  Cell high = 0;
  Cell fewest = count[0];
  Cell most = 1;
  for (Index i = 0; i < used; ++i) {
    low = std::min(low, count[i] > 0 ? first[i] : low);
    high = std::max(high, count[i] > 0 ? first[i] : high);
    fewest = std::min(fewest, count[i]);
    most = std::max(most, count[i]);
  }
  low = std::min(low, high);
  bool adjacent = true;
  bool alternate = true;
  for (Index i = 0; i < used; ++i) {
    first[i] = count[i] > 0 ? first[i] - low : 0;
    adjacent &= first[i] == i;
    alternate &= first[i] == 2 * i;
  }
  std::fill(first + used, first + lanes_, 0);
  const Spacing spacing = adjacent                      ? Spacing::adjacent
                          : alternate                   ? Spacing::alternate
                          : high - low < lanes_         ? Spacing::near
                          : high - low < 2 * lanes_ - 1 ? Spacing::close
                                                        : Spacing::any;
  return {.column = column, .base = low, .taps = most, .spacing = spacing, .even = fewest == most};
}

// A last vector that is not full may join too. What its other lanes compute is not kept.
template <class T>
bool ColumnTable<T>::continues(const ColumnRun& run, const ColumnRun& next) const {
  const Index shift = next.base - run.base;
  const Index used = std::min(lanes_, job_.target_pitch - next.column);
  const auto repeated = [&](const std::vector<Cell>& table) {
    return std::equal(table.begin() + run.column, table.begin() + run.column + used, table.begin() + next.column);
  };
  return (run.repeats == 1 ? shift % job_.channels == 0 : shift == run.repeats * run.advance) && repeated(first_) &&
         repeated(count_);
}

template <class T>
void Separable<T>::assign(const Slab<T>& slab, Pass pass, Index period, bool pack) {
  single_.assign(slab, pass, period, 1);
  const Index rows = kernels::table<T>().lanes / (slab.columns * slab.channels);
  if (pack && rows > 1) packed_.assign(slab, pass, period, rows);
}

template <class T>
void Separable<T>::columns(const ColumnTable<T>& table, Reducer reducer, const Slab<T>& slab, T divisor) const {
  kernels::Columns<T> job = table.job();
  job.list = slab.list;
  job.units = slab.units;
  job.origin = slab.origin;
  job.divisor = divisor;
  job.source = slab.source;
  job.target = slab.target;
  job.winners = slab.winners;
  job.routes = slab.routes;
  job.hits = slab.hits;
  // A window that is cut short at the end of a row is read on, maybe past the spare bytes after the array.
  std::array<Buffer<T>, 2> roomy;
  const auto make_room = [&](const T*& data, Buffer<T>& copy) {
    if (data == nullptr || table.overrun() * Index{sizeof(T)} <= Block::spare_bytes) return;
    const Index count = job.units * job.list.source_rows * job.source_pitch;
    copy = Buffer<T>(count + table.overrun());
    data = std::copy_n(data, count, copy.data()) - count;
  };
  make_room(job.source, roomy[0]);
  make_room(job.routes, roomy[1]);
  kernels::table<T>().pool_columns(reducer, job);
}

// Reduces each of `rows` rows to a line.
template <class T>
void Separable<T>::along_rows(Reducer reducer, Slab<T> slab, Index rows, T divisor) const {
  const Index down = slab.list.is_flat() ? 0 : slab.list.row_pixels;
  for (const ColumnTable<T>* table : {&packed_, &single_}) {
    if (table->rows() == 0 || rows < table->rows()) continue;
    slab.units = rows / table->rows();
    slab.list = {.lines = 1,
                 .starts = nullptr,
                 .rows = nullptr,
                 .most = 1,
                 .source_rows = 1,
                 .row_pixels = down * table->rows()};
    columns(*table, reducer, slab, divisor);
    slab.origin += slab.units * slab.list.row_pixels;
    rows %= table->rows();
    slab.source += slab.units * table->job().source_pitch;
    slab.target += slab.units * table->job().target_pitch;
    slab.winners = slab.winners.from(slab.units * table->job().target_pitch);
  }
}

// One pass is quicker if it has to fetch each row only once, and the kernel has a tight loop for each run.
template <class T>
bool Separable<T>::in_one_pass(bool sum, const kernels::RowList& list) const {
  const kernels::Columns<T>& job = single_.job();
  const auto spreads = [&](const ColumnRun& run) { return sum && run.spacing <= Spacing::near && run.taps == 1; };
  const auto shrinks = [&](const ColumnRun& run) {
    return run.spacing > Spacing::near && run.even && run.taps > 1 && run.taps <= 4 && job.step * job.channels == 1;
  };
  if (packed_.rows() > 0) return false;
  if (list.most <= 1 && std::all_of(job.runs, job.runs + job.run_count, spreads)) return true;
  return list.starts[list.lines] <= list.source_rows && std::all_of(job.runs, job.runs + job.run_count, shrinks);
}

template <class T>
void Separable<T>::run(Reducer reducer, const Slab<T>& slab, Scratch<T>& scratch, T divisor) const {
  const kernels::RowList& list = slab.list;
  const Index source_width = single_.job().source_pitch;
  const Index target_width = single_.job().target_pitch;
  const Index source_rows = slab.units * list.source_rows;
  const Index target_rows = slab.units * list.lines;
  const bool sum = reducer == Reducer::sum;
  if (reducer != Reducer::route && list.is_flat()) return along_rows(reducer, slab, source_rows, divisor);
  if (reducer == Reducer::route || in_one_pass(sum, list)) return columns(single_, reducer, slab, divisor);

  // Sums take the order that is less work. Maxima go along the rows first, which keeps the rules for ties and NaN.
  Slab<T> along = slab;
  kernels::Lines<T> across{list,        slab.units, target_width, slab.source,
                           slab.target, nullptr,    slab.winners, slab.origin};
  if (sum && target_rows < source_rows) {
    across.width = source_width;
    along.source = across.target = scratch.get(target_rows * source_width);
    kernels::table<T>().pool_lines(reducer, across);
    along_rows(reducer, along, target_rows, divisor);
  } else {
    across.source = along.target = scratch.get(2 * source_rows * target_width);
    along.winners = {.narrow = reinterpret_cast<kernels::Cell<T>*>(along.target + source_rows * target_width)};
    across.positions = along.winners.narrow;
    along.origin = 0;
    along_rows(reducer, along, source_rows, divisor);
    kernels::table<T>().pool_lines(reducer, across);
  }
}

template class ColumnTable<float>;
template class ColumnTable<double>;
template class Separable<float>;
template class Separable<double>;

}  // namespace tarn::core
