#pragma once

#include <optional>

#include "filters.hpp"

namespace tarn::core {

/// A forward pass over channels-last data, with its method chosen and its tables of offsets made.
template <class T>
class ConvPlan {
 public:
  /// The channels are those of one group. `output_pitch` has the distances between output pixels.
  static std::shared_ptr<const ConvPlan> cached(const std::array<Axis, 3>& axes, Index batch, Index groups,
                                                Index in_channels, Index out_channels, const Shape& output_pitch);
  ConvPlan(const ConvBlocks& blocks, const Shape& output_pitch);

  void run(const T* x, const PackedFilters<T>& filters, T* y, const kernels::RawEpilogue<T>& epilogue) const;
  const ConvBlocks& blocks() const { return cut_; }
  ConvMethod method() const { return cut_.method(); }
  Index table_bytes() const { return cut_.table_bytes(); }

 private:
  struct Direct {
    BlockReader<T> reader;
    Patches patches;
  };
  struct Winograd {
    SquareReader<T> reader;
    Spectrum products;
  };
  struct Job {
    const T* x;
    const PackedFilters<T>& filters;
    T* y;
    kernels::RawEpilogue<T> epilogue;
  };
  void run_direct(const Job& job, Index begin, Index end) const;
  void run_winograd(const Job& job, Index begin, Index end) const;
  Index output_start(const ConvBlock& block) const;

  ConvBlocks cut_;
  Shape pixel_pitch_, window_pitch_;  // In the output. Under Winograd, a window gives a whole tile.
  std::vector<Index> outputs_;        // Where each window of a block goes.
  std::optional<Direct> direct_;
  std::optional<Winograd> winograd_;
};

}  // namespace tarn::core
