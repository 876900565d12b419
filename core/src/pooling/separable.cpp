#include "separable.hpp"

#include <numeric>

namespace tarn::core {

using kernels::ColumnRun;
using kernels::Reducer;
using kernels::Spacing;

template <class T>
void ColumnTable<T>::assign(const std::vector<Window>& windows, Index step, Index period, Index channels,
                            Index row_pixels, Index rows) {
  period_ = std::lcm(period * channels, lanes_);
  step_ = step;
  channels_ = channels;
  rows_ = rows;
  source_width_ = rows * row_pixels * channels;
  columns_ = rows * std::ssize(windows) * channels;
  for (std::vector<Cell>* table : {&first_, &count_, &pixel_})
    table->resize(static_cast<std::size_t>(columns_ + lanes_));
  std::size_t at = 0;
  for (Index row = 0; row < rows; ++row) {
    for (const Window window : windows) {
      for (Index c = 0; c < channels; ++c, ++at) {
        first_[at] = static_cast<Cell>((row * row_pixels + window.first) * channels + c);
        count_[at] = static_cast<Cell>(window.count);
        pixel_[at] = static_cast<Cell>(window.first);
      }
    }
  }
  runs_.clear();
  overrun_ = 0;
  run_of_.clear();
  for (Index column = 0; column < columns_; column += lanes_) {
    const ColumnRun next = describe(column);
    const std::size_t earlier = column >= period_ ? *(run_of_.end() - period_ / lanes_) : runs_.size();
    const bool joins = earlier < runs_.size() && continues(runs_[earlier], next);
    run_of_.push_back(joins ? earlier : runs_.size());
    if (!joins) {
      runs_.push_back(next);
    } else if (runs_[earlier].repeats++ == 1) {
      runs_[earlier].advance = next.base - runs_[earlier].base;
    }
  }
}

// One vector as a run of its own. Its entries in `first_` come to count from the least.
template <class T>
ColumnRun ColumnTable<T>::describe(Index column) {
  Cell* first = first_.data() + column;
  Cell* count = count_.data() + column;
  const Index used = std::min(lanes_, columns_ - column);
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
  overrun_ = std::max(overrun_, high + (most - 1) * step_ * channels_ + 4 - source_width_);
  bool adjacent = true;
  bool alternate = used > lanes_ / 2;  // Its second load then starts inside the row.
  for (Index i = 0; i < used; ++i) {
    first[i] = count[i] > 0 ? first[i] - low : 0;
    adjacent &= first[i] == i;
    alternate &= first[i] == 2 * i;
  }
  std::fill(first + used, first + lanes_, 0);
  const Spacing spacing = adjacent              ? Spacing::adjacent
                          : alternate           ? Spacing::alternate
                          : high - low < lanes_ ? Spacing::near
                                                : Spacing::any;
  return {.column = column, .base = low, .taps = most, .spacing = spacing, .even = fewest == most};
}

template <class T>
bool ColumnTable<T>::continues(const ColumnRun& run, const ColumnRun& next) const {
  const Index shift = next.base - run.base;
  const auto repeated = [&](const std::vector<Cell>& table) {
    return std::equal(table.begin() + run.column, table.begin() + run.column + lanes_, table.begin() + next.column);
  };
  return next.column + lanes_ <= columns_ &&
         (run.repeats == 1 ? shift % channels_ == 0 : shift == run.repeats * run.advance) && repeated(first_) &&
         repeated(count_);
}

template <class T>
kernels::Columns<T> ColumnTable<T>::job() const {
  return {.runs = runs_.data(),
          .run_count = std::ssize(runs_),
          .first = first_.data(),
          .count = count_.data(),
          .pixel = pixel_.data(),
          .step = step_,
          .channels = channels_,
          .period = period_,
          .source_pitch = source_width_,
          .target_pitch = columns_};
}

template <class T>
void Separable<T>::run(Reducer reducer, const kernels::Slab<T>& slab, Scratch<T>& scratch, T divisor) const {
  const kernels::Table<T>& kernel = kernels::table<T>();
  const Index source_width = single.job().source_pitch;
  const Index target_width = single.job().target_pitch;
  const auto along = [&](const T* source, Index rows, T* target, const kernels::WinnerSink<T>& winners, Index origin) {
    Buffer<T> roomy;
    if (const Index overrun = std::max(single.overrun(), packed.overrun()); overrun > 0) {
      roomy = Buffer<T>(rows * source_width + overrun);
      std::copy_n(source, rows * source_width, roomy.data());
      source = roomy.data();
    }
    Index done = 0;
    for (const ColumnTable<T>* table : {&packed, &single}) {
      if (table->rows() == 0 || rows - done < table->rows()) continue;
      kernels::Columns<T> job = table->job();
      job.rows = (rows - done) / table->rows();
      job.source = source + done * source_width;
      job.target = target + done * target_width;
      job.winners = winners.from(done * target_width);
      job.origin = origin;
      job.divisor = divisor;
      kernel.pool_columns(reducer, job);
      done += job.rows * table->rows();
    }
  };
  const Index source_rows = slab.units * slab.list.source_rows;
  const Index target_rows = slab.units * slab.list.lines;
  if (slab.list.source_rows == 1 && slab.list.lines == 1 && slab.list.most == 1) {
    along(slab.source, source_rows, slab.target, slab.winners, slab.origin);
  } else if (reducer == Reducer::sum && target_rows < source_rows) {
    T* sums = scratch.get(target_rows * source_width);
    kernel.pool_lines(
        reducer,
        {.list = slab.list, .units = slab.units, .width = source_width, .source = slab.source, .target = sums});
    along(sums, target_rows, slab.target, {}, 0);
  } else {
    T* values = scratch.get(2 * source_rows * target_width);
    auto* positions = reinterpret_cast<kernels::Cell<T>*>(values + source_rows * target_width);
    along(slab.source, source_rows, values, {.narrow = positions}, 0);
    kernel.pool_lines(reducer, {.list = slab.list,
                                .units = slab.units,
                                .width = target_width,
                                .source = values,
                                .target = slab.target,
                                .positions = positions,
                                .winners = slab.winners,
                                .origin = slab.origin});
  }
}

template class ColumnTable<float>;
template class ColumnTable<double>;
template struct Separable<float>;
template struct Separable<double>;

}  // namespace tarn::core
