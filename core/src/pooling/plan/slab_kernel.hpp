// Which kernels compute a slab. This is the one place where that is chosen.
#pragma once

#include "lane_table.hpp"

namespace tarn::core {

using kernels::Reducer;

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
  void plan(const kernels::Slab<T>& slab, Pass pass, Reducer reducer, Index period, bool packs = true);
  PoolMethod method() const { return method_; }
  /// Reduces `slab.source` to `slab.target`.
  void run(const kernels::Slab<T>& slab, Scratch<T>& scratch) const;

 private:
  bool has_tight_loops(const kernels::Slab<T>& slab) const;
  void in_two_passes(const kernels::Slab<T>& slab, Scratch<T>& scratch) const;
  void along_rows(kernels::Slab<T> slab, Index rows) const;
  void by_columns(const LaneTable<T>& table, kernels::Slab<T> slab) const;

  Reducer reducer_{};
  PoolMethod method_{};
  LaneTable<T> one_row_, packed_rows_;
};

}  // namespace tarn::core
