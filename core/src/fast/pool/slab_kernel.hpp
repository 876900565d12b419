// Which kernels compute a slab. This is the one place where that is chosen.
#pragma once

#include "fast/pool/lane_table.hpp"

namespace tarn::core::fast {

using kernels::Slab;

/// What the lanes of a vector are.
enum class PoolMethod {
  by_channels,  ///< The channels of a pixel, which all have the same window.
  by_taps,      ///< The taps of one long window.
  by_columns,   ///< Neighbouring targets in a line, each with a window of its own.
  along_rows,   ///< The same, where each unit is a single row, so that short rows can share a vector.
  two_passes,   ///< One pass along the rows, and one across them.
};

/// Space that grows as it is asked for more.
template <class T>
class Scratch {
 public:
  /// What it held is lost if it grows.
  T* get(Index count) {
    if (size_ <= count) buffer_ = Buffer<T>(size_ = count + 1);
    return buffer_.data();
  }

 private:
  Buffer<T> buffer_;
  Index size_ = 0;
};

template <class T>
class SlabKernel {
 public:
  /// Chooses the method for slabs with these windows, which along a row may repeat every `period` targets. Without
  /// `packs`, short rows do not share a vector, which saves making a table.
  void plan(const Slab<T>& slab, Pass pass, Reducer reducer, Index period, bool packs = true) {
    reducer_ = reducer;
    const Index lanes = kernels::table<T>().lanes;
    // Only by_taps and by_channels take a sum in parts, which one of so many taps needs to stay accurate.
    const bool large = pass == Pass::forward && std::max(slab.list.most, slab.most_taps) > 256;
    if (pass == Pass::forward && slab.channels * slab.step == 1 && (large || slab.most_taps >= 64)) {
      method_ = PoolMethod::by_taps;
    } else if (large || 2 * slab.channels > lanes) {
      method_ = PoolMethod::by_channels;
    } else {
      one_row_.assign(slab, pass, period, 1);
      const Index rows_in_a_vector = lanes / (slab.columns * slab.channels);
      if (packs && rows_in_a_vector > 1) packed_rows_.assign(slab, pass, period, rows_in_a_vector);
      method_ = reducer == Reducer::route ? PoolMethod::by_columns
                : slab.list.is_flat()     ? PoolMethod::along_rows
                : has_tight_loops(slab)   ? PoolMethod::by_columns
                                          : PoolMethod::two_passes;
    }
  }

  PoolMethod method() const { return method_; }
  /// Reduces `slab.source` to `slab.target`.
  void run(const Slab<T>& slab, Scratch<T>& scratch) const {
    switch (method_) {
      case PoolMethod::by_channels: return kernels::table<T>().by_channels(reducer_, slab);
      case PoolMethod::by_taps: return kernels::table<T>().by_taps(reducer_, slab);
      case PoolMethod::by_columns: return by_columns(one_row_, slab);
      case PoolMethod::along_rows: return along_rows(slab, slab.units);
      case PoolMethod::two_passes: return in_two_passes(slab, scratch);
    }
  }

 private:
  // One pass is quicker than two if it has to fetch each row only once, and the kernel has a tight loop for each run.
  bool has_tight_loops(const Slab<T>& slab) const {
    const auto spreads = [&](const ColumnRun& run) { return run.spacing <= Spacing::in_one_vector && run.taps == 1; };
    const auto shrinks = [&](const ColumnRun& run) {
      return run.spacing > Spacing::in_one_vector && run.full && run.taps > 1 && run.taps <= 4 &&
             slab.step * slab.channels == 1;
    };
    const std::vector<ColumnRun>& runs = one_row_.runs();
    if (packed_rows_.rows() > 0) return false;
    if (reducer_ == Reducer::sum && slab.list.most <= 1 && std::all_of(runs.begin(), runs.end(), spreads)) return true;
    const bool reads_each_row_once = slab.list.starts[slab.list.lines] <= slab.list.source_rows;
    return reads_each_row_once && std::all_of(runs.begin(), runs.end(), shrinks);
  }

  // Sums take the order that is less work. Maxima go along the rows first, which keeps the rules for ties and NaN.
  void in_two_passes(const Slab<T>& slab, Scratch<T>& scratch) const {
    const Index source_rows = slab.units * slab.list.source_rows;
    const Index target_rows = slab.units * slab.list.lines;
    Slab<T> along = slab;
    Slab<T> across = slab;
    if (reducer_ == Reducer::sum && target_rows < source_rows) {
      across.columns = slab.list.row_pixels;
      along.source = across.target = scratch.get(target_rows * across.columns * slab.channels);
      kernels::table<T>().across_rows(reducer_, across);
      along_rows(along, target_rows);
    } else {
      const Index between = source_rows * slab.columns * slab.channels;
      across.source = along.target = scratch.get(2 * between);
      along.argmax = {.narrow = reinterpret_cast<kernels::Position<T>*>(along.target + between)};
      across.positions = along.argmax.narrow;
      along.origin = 0;
      along_rows(along, source_rows);
      kernels::table<T>().across_rows(reducer_, across);
    }
  }

  // Reduces each of `rows` rows to a line: packed as far as that goes, and the rest one by one.
  void along_rows(Slab<T> slab, Index rows) const {
    const Index position_pitch = slab.list.position_pitch();
    for (const LaneTable<T>* table : {&packed_rows_, &one_row_}) {
      if (table->rows() == 0 || rows < table->rows()) continue;
      slab.units = rows / table->rows();
      slab.list = {.lines = 1,
                   .starts = nullptr,
                   .rows = nullptr,
                   .most = 1,
                   .source_rows = 1,
                   .row_pixels = position_pitch * table->rows()};
      by_columns(*table, slab);
      rows %= table->rows();
      slab.origin += slab.units * slab.list.row_pixels;
      slab.source += slab.units * table->windows().source_pitch;
      slab.target += slab.units * table->windows().target_pitch;
      slab.argmax = slab.argmax.from(slab.units * table->windows().target_pitch);
    }
  }

  void by_columns(const LaneTable<T>& table, Slab<T> slab) const {
    slab.by_lane = table.windows();
    // A window that is cut short at the end of a row is read on, maybe past the spare bytes after the array.
    const auto with_spare_bytes = [&]<class Number>(const Number*& data) {
      if (data == nullptr || table.overrun() * Index{sizeof(T)} <= Block::spare_bytes) return Buffer<Number>();
      const Index count = slab.units * slab.list.source_rows * slab.by_lane.source_pitch;
      Buffer<Number> copy(count + table.overrun());
      std::copy_n(std::exchange(data, copy.data()), count, copy.data());
      return copy;
    };
    const auto source_copy = with_spare_bytes(slab.source);
    const auto positions_copy = with_spare_bytes(slab.positions);
    kernels::table<T>().by_columns(reducer_, slab);
  }

  Reducer reducer_{};
  PoolMethod method_{};
  LaneTable<T> one_row_, packed_rows_;
};

}  // namespace tarn::core::fast
