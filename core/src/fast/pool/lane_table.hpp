// The windows along a row as the kernel `by_columns` takes them: an entry for each lane, and runs of vectors that are
// alike, so that the kernel can choose one loop for each run.
#pragma once

#include <limits>
#include <numeric>

#include "fast/pool/pass.hpp"

namespace tarn::core::fast {

using kernels::ColumnRun;
using kernels::Spacing;

template <class T>
class LaneTable {
 public:
  using Position = kernels::Position<T>;

  /// For the windows of `slab`, which may repeat every `period` targets. `rows` rows count as one.
  void assign(const kernels::Slab<T>& slab, Pass pass, Index period, Index rows) {
    const Index channels = slab.channels;
    rows_ = rows;
    period_ = std::lcm(period * channels, lanes_);
    source_pitch_ = rows * slab.list.row_pixels * channels;
    target_pitch_ = rows * slab.columns * channels;
    for (std::vector<Position>* table : {&first_, &count_, &pixel_})
      table->resize(static_cast<std::size_t>(ceil_div(target_pitch_, lanes_) * lanes_));
    std::size_t at = 0;
    for (Index row = 0; row < rows; ++row) {
      for (Index w = 0; w < slab.columns; ++w) {
        const Window window = slab.windows[w];
        for (Index c = 0; c < channels; ++c, ++at) {
          first_[at] = static_cast<Position>((row * slab.list.row_pixels + window.first) * channels + c);
          count_[at] = static_cast<Position>(window.count);
          pixel_[at] =
              static_cast<Position>(pass == Pass::forward ? row * slab.list.position_pitch() + window.first : w);
        }
      }
    }
    std::fill(pixel_.begin() + target_pitch_, pixel_.end(),
              std::numeric_limits<Position>::min());  // No argmax is there.

    find_runs(channels);
    overrun_ = 0;
    for (const ColumnRun& run : runs_) {
      const Index widest = *std::max_element(first_.begin() + run.column, first_.begin() + run.column + lanes_);
      const Index last_tap =
          run.base + (run.repeats - 1) * run.advance + widest + (run.taps - 1) * slab.step * channels;
      overrun_ = std::max(overrun_, last_tap + 2 * lanes_ - source_pitch_);
    }
  }

  /// How many rows the table covers, or 0 before `assign`.
  Index rows() const { return rows_; }
  /// How far past a row's end the kernel may read.
  Index overrun() const { return overrun_; }
  const std::vector<ColumnRun>& runs() const { return runs_; }
  kernels::LaneWindows<T> windows() const {
    return {runs_.data(),  std::ssize(runs_), first_.data(), count_.data(),
            pixel_.data(), period_,           source_pitch_, target_pitch_};
  }

 private:
  // Each vector joins the run of the one a period before it, if it can.
  void find_runs(Index channels) {
    runs_.clear();
    run_of_.clear();
    for (Index column = 0; column < target_pitch_; column += lanes_) {
      const ColumnRun next = describe(column);
      const std::size_t earlier = column >= period_ ? *(run_of_.end() - period_ / lanes_) : runs_.size();
      const bool joins = earlier < runs_.size() && continues(runs_[earlier], next, channels);
      run_of_.push_back(joins ? earlier : runs_.size());
      if (!joins) {
        runs_.push_back(next);
      } else if (runs_[earlier].repeats++ == 1) {
        runs_[earlier].advance = next.base - runs_[earlier].base;
      }
    }
  }

  // One vector as a run of its own. Its entries in `first_` come to count from the least.
  ColumnRun describe(Index column) {
    Position* first = first_.data() + column;
    const Position* count = count_.data() + column;
    const Index used = std::min(lanes_, target_pitch_ - column);
    Position low = std::numeric_limits<Position>::max();
    Position high = 0;
    Position fewest = count[0];
    Position most = 1;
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
                            : high - low < lanes_         ? Spacing::in_one_vector
                            : high - low < 2 * lanes_ - 1 ? Spacing::in_two_vectors
                                                          : Spacing::any;
    return {.column = column, .base = low, .taps = most, .spacing = spacing, .full = fewest == most};
  }

  // A last vector that is not full may join too. What its other lanes compute is not kept.
  bool continues(const ColumnRun& run, const ColumnRun& next, Index channels) const {
    const Index shift = next.base - run.base;
    const Index used = std::min(lanes_, target_pitch_ - next.column);
    const auto repeated = [&](const std::vector<Position>& table) {
      return std::equal(table.begin() + run.column, table.begin() + run.column + used, table.begin() + next.column);
    };
    return (run.repeats == 1 ? shift % channels == 0 : shift == run.repeats * run.advance) && repeated(first_) &&
           repeated(count_);
  }

  std::vector<Position> first_, count_, pixel_;
  std::vector<ColumnRun> runs_;
  std::vector<std::size_t> run_of_;  // For each vector.
  Index lanes_ = kernels::table<T>().lanes, rows_ = 0, period_ = 0, source_pitch_ = 0, target_pitch_ = 0, overrun_ = 0;
};

}  // namespace tarn::core::fast
