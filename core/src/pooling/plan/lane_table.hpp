// The windows along a row as the kernel `by_columns` takes them: an entry for each lane, and runs of vectors that are
// alike, so that the kernel can choose one loop for each run.
#pragma once

#include "kernels/table.hpp"

namespace tarn::core {

enum class Pass { forward, backward };

template <class T>
class LaneTable {
 public:
  using Position = kernels::Position<T>;

  /// For the windows of `slab`, which may repeat every `period` targets. `rows` rows count as one.
  void assign(const kernels::Slab<T>& slab, Pass pass, Index period, Index rows);
  /// How many rows the table covers, or 0 before `assign`.
  Index rows() const { return rows_; }
  /// How far past a row's end the kernel may read.
  Index overrun() const { return overrun_; }
  const std::vector<kernels::ColumnRun>& runs() const { return runs_; }
  kernels::LaneWindows<T> windows() const {
    return {runs_.data(),  std::ssize(runs_), first_.data(), count_.data(),
            pixel_.data(), period_,           source_pitch_, target_pitch_};
  }

 private:
  void find_runs(Index channels);
  kernels::ColumnRun describe(Index column);
  bool continues(const kernels::ColumnRun& run, const kernels::ColumnRun& next, Index channels) const;

  std::vector<Position> first_, count_, pixel_;
  std::vector<kernels::ColumnRun> runs_;
  std::vector<std::size_t> run_of_;  // For each vector.
  Index lanes_ = kernels::table<T>().lanes, rows_ = 0, period_ = 0, source_pitch_ = 0, target_pitch_ = 0, overrun_ = 0;
};

}  // namespace tarn::core
