// A method is one way to compute a convolution. It derives from ConvMethod in a file of its own, and is listed in
// choose.hpp. It computes blocks on one thread: forward.hpp and weight_grad.cpp share those out among the threads.
#pragma once

#include "fast/conv/weights.hpp"

namespace tarn::core::fast {

/// The memory that a forward pass runs on.
template <class T>
struct ConvJob {
  const T* addend_from(Index offset) const { return addend != nullptr ? addend + offset : nullptr; }

  const T* x;
  const PackedWeights<T>& weights;
  T* y;
  kernels::RawEpilogue<T> epilogue{};
  const T* addend = nullptr;  ///< It lies as y does, and is added before the epilogue's ReLU.
};

/// A method, planned for one shape. Besides the virtual functions it has:
///
///     static bool applies(const ConvShape&);
///     static double cost(const ConvShape&);          // An estimate, in cycles.
///     Method(const ConvShape&, Index least_blocks);  // Cuts the blocks, and makes its tables of offsets.
template <class T>
class ConvMethod {
 public:
  virtual ~ConvMethod() = default;

  /// The weights in the layout that `forward` reads.
  virtual PackedWeights<T> pack(const WeightView<T>& weights) const = 0;
  /// One block of the output, for some output channels of each group: all, or whole panels of the only group. With
  /// flipped weights it gives the input's gradient too, as input_grad.cpp explains.
  virtual void forward(const ConvJob<T>& job, const ConvBlock& block, Window outs) const = 0;
  /// What blocks [begin, end) add to the weight's gradient, by tap, input channel and output channel.
  virtual void weight_grad(const T* x, const T* grad, Index begin, Index end, T* sums) const = 0;

  /// A block's cost, as `parallel_for` counts it.
  Index block_cost() const {
    const Index products =
        ceil_div(shape.output_pixels(), blocks.count) * shape.taps() * shape.ins * shape.out_channels;
    return products / (shape.depthwise ? products_per_element / 2 : products_per_element);  // More loads and stores.
  }
  /// About what its tables take.
  Index table_bytes() const { return 8 * (4 * blocks.size.numel() + 2 * shape.taps() * shape.ins); }

  const std::string_view name;
  const ConvShape shape;
  const ConvBlocks blocks;
  const Index panel_width;  ///< Of the packed weights.

 protected:
  ConvMethod(std::string_view called, const ConvShape& conv, const ConvBlocks& cut, Index width)
      : name(called), shape(conv), blocks(cut), panel_width(width) {}
};

}  // namespace tarn::core::fast
