#pragma once

#include <tarn/core/ready.hpp>

#include <optional>

#include "fast/conv/weights.hpp"

namespace tarn::core {

/// A forward pass over channels-last data, with its method chosen and its tables of offsets made.
template <class T>
class ConvPlan {
 public:
  /// The memory that it runs on. The last two are as in ready.hpp, and need an output without gaps.
  struct Job {
    const T* x;
    const PackedFilters<T>& filters;
    T* y;
    kernels::RawEpilogue<T> epilogue{};
    const T* addend = nullptr;
    const Finish* finish = nullptr;
  };

  /// The channels are those of one group. `output_pitch` has the distances between output pixels.
  static std::shared_ptr<const ConvPlan> cached(const std::array<Axis, 3>& axes, Index batch, Index groups,
                                                Index in_channels, Index out_channels, const Shape& output_pitch,
                                                int threads = num_threads());
  static std::shared_ptr<const ConvPlan> forward(const Convolution& conv, int threads);
  ConvPlan(const ConvBlocks& blocks, Index shares, const Shape& output_pitch);

  void run(const Job& job) const;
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
    std::array<Axis, 4> tiles;
  };
  void run_direct(const Job& job, const ConvBlock& block, Window outs) const;
  void run_winograd(const Job& job, const ConvBlock& block, Window outs) const;
  void redo_tile(const Job& job, const ConvBlock& block, Index tile, Window outs) const;
  void run_depthwise(const Job& job, const ConvBlock& block) const;

  ConvBlocks cut_;
  Index shares_;                      // Into which the output channels are cut.
  Shape pixel_pitch_, window_pitch_;  // In the output. Under Winograd, a window gives a whole tile.
  std::vector<Index> outputs_;        // Where each window of a block goes.
  std::optional<Direct> direct_;
  std::optional<Winograd> winograd_;
};

}  // namespace tarn::core
