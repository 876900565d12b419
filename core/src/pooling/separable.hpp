// Pooling with the lanes along the rows: in one pass, or in one along the rows and one across them.
#pragma once

#include "../kernels/kernels.hpp"

namespace tarn::core {

enum class Pass { forward, backward };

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

  /// For the windows of `slab`, which may repeat every `period` targets. `rows` rows count as one.
  void assign(const kernels::Slab<T>& slab, Pass pass, Index period, Index rows);
  /// How many rows the table covers.
  Index rows() const { return rows_; }
  /// How far past a row's end the kernel may read.
  Index overrun() const { return overrun_; }
  /// The kernel's arguments, of which those that describe a row are set.
  const kernels::Columns<T>& job() const { return job_; }

 private:
  kernels::ColumnRun describe(Index column);
  bool continues(const kernels::ColumnRun& run, const kernels::ColumnRun& next) const;

  std::vector<Cell> first_, count_, pixel_;
  std::vector<kernels::ColumnRun> runs_;
  std::vector<std::size_t> run_of_;  // For each vector.
  kernels::Columns<T> job_{};
  Index lanes_ = kernels::table<T>().lanes, rows_ = 0, overrun_ = 0;
};

template <class T>
class Separable {
 public:
  /// Makes the tables for slabs with these windows along their rows. With `pack`, short rows may share a vector.
  void assign(const kernels::Slab<T>& slab, Pass pass, Index period, bool pack);
  /// Reduces `slab.source` to `slab.target`. Sums are divided by `divisor`.
  void run(kernels::Reducer reducer, const kernels::Slab<T>& slab, Scratch<T>& scratch, T divisor = 1) const;

 private:
  bool in_one_pass(bool sum, const kernels::RowList& list) const;
  void columns(const ColumnTable<T>& table, kernels::Reducer reducer, const kernels::Slab<T>& slab, T divisor) const;
  void along_rows(kernels::Reducer reducer, kernels::Slab<T> slab, Index rows, T divisor) const;

  ColumnTable<T> single_, packed_;
};

}  // namespace tarn::core
