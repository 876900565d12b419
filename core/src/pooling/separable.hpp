// Planar pooling in two passes, one along the rows and one across them.
#pragma once

#include "../kernels/kernels.hpp"

namespace tarn::core {

/// Space that grows as it is asked for more.
template <class T>
class Scratch {
 public:
  /// What it held may be lost.
  T* get(Index count) {
    if (size_ <= count) buffer_ = Buffer<T>(size_ = count + 1);
    return buffer_.data();
  }

 private:
  Buffer<T> buffer_;
  Index size_ = 0;
};

/// The windows along a row, as the column kernel takes them: an entry for each channel of each target.
template <class T>
class ColumnTable {
 public:
  using Cell = kernels::Cell<T>;

  /// Windows may repeat every `period` targets. `rows` rows of `row_pixels` count as one.
  void assign(const std::vector<Window>& windows, Index step, Index period, Index channels, Index row_pixels,
              Index rows);
  /// How many rows the table covers.
  Index rows() const { return rows_; }
  /// How far past a row's end the kernel reads, if that is more than the spare bytes after an array allow. Else 0.
  Index overrun() const { return overrun_ > 8 ? overrun_ : 0; }
  /// All but its arrays and `rows` are set.
  kernels::Columns<T> job() const;

 private:
  kernels::ColumnRun describe(Index column);
  bool continues(const kernels::ColumnRun& run, const kernels::ColumnRun& next) const;

  std::vector<Cell> first_, count_, pixel_;
  std::vector<kernels::ColumnRun> runs_;
  std::vector<std::size_t> run_of_;  // For each vector.
  Index lanes_ = kernels::table<T>().lanes, step_ = 0, period_ = 0, channels_ = 0, source_width_ = 0, columns_ = 0,
        rows_ = 0, overrun_ = 0;
};

template <class T>
struct Separable {
  /// Reduces `slab.source` to `slab.target`. Sums are divided by `divisor`, and take the order of passes that is less
  /// work. Maxima go along the rows first, which keeps the rules for ties and NaN.
  void run(kernels::Reducer reducer, const kernels::Slab<T>& slab, Scratch<T>& scratch, T divisor = 1) const;

  ColumnTable<T> single;
  ColumnTable<T> packed;  ///< Several short rows to a vector, if it has been assigned.
};

}  // namespace tarn::core
