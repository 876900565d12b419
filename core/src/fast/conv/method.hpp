// A method is one way to compute a convolution. It derives from ConvMethod in a file of its own, and is listed in
// choose.hpp. It computes blocks on one thread: forward.hpp and weight_grad.cpp share those out among the threads.
#pragma once

#include "fast/conv/input.hpp"
#include "fast/conv/weights.hpp"

namespace tarn::core::fast {

/// The memory that a forward pass runs on.
template <class T>
struct ConvJob {
  const T* addend_from(Index offset) const { return addend != nullptr ? addend + offset : nullptr; }

  ConvInput<T> input;
  WeightView<T> weights;
  const PackedWeights<T>* packed;  ///< If there are none, each block packs the weights as it comes to them.
  T* y;
  kernels::RawEpilogue<T> epilogue{};
  const T* addend = nullptr;  ///< It lies as y does, or is y, and is added before the epilogue's ReLU.
};

/// A task of the weight's gradient: what some blocks add to it, for some input and output channels of each group.
/// These are all channels, unless there is only one group.
template <class T>
struct WeightGradJob {
  ConvInput<T> input;
  const T* grad;
  Window blocks, ins, outs;
  T* sums;  ///< By tap, input channel, group and output channel, without gaps.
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

  /// Room for the weights of so many output channels of each group, in the layout that `forward` reads.
  virtual PackedWeights<T> weight_layout(Index outs) const {
    return {shape.groups, shape.taps() * shape.ins, outs, panel_width};
  }
  /// Fills one panel of that. Unless a method says otherwise, it has a row for each tap and input channel.
  virtual void pack(const WeightView<T>& weights, Index group, Window outs, const PackedWeights<T>& packed) const {
    fill_panel(shape, weights, group, {0, shape.ins}, outs, panel_width, packed.panel(group, outs.first));
  }
  /// One block of the output, for some output channels of each group: all, or whole panels of the only group. With
  /// flipped weights it gives the input's gradient too, as input_grad.cpp explains.
  virtual void forward(const ConvJob<T>& job, const ConvBlock& block, Window outs) const = 0;
  virtual void weight_grad(const WeightGradJob<T>& job) const = 0;

  /// The output channels of a group's panel.
  Window panel(Index number) const {
    return {number * panel_width, std::min(panel_width, shape.outs - number * panel_width)};
  }
  Index panels() const { return ceil_div(shape.outs, panel_width); }

  /// A block's cost, as `parallel_for` counts it.
  Index block_cost() const {
    const Index lanes = kernels::table<T>().lanes;  // Unused lanes take time too.
    const Index outs = shape.groups * ceil_div(shape.outs, lanes) * lanes;
    const Index products = ceil_div(shape.output_pixels(), blocks.count) * shape.taps() * shape.ins * outs;
    return products / (shape.depthwise ? products_per_element / 4 : products_per_element);  // More loads and stores.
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

  /// About the outputs of the block that starts at an offset, or of the one after it, if they are worth fetching early.
  kernels::Upcoming<T> outputs_from(const T* y, Index start, Index blocks_on) const {
    const Index all = shape.output_pixels() * shape.out_channels;
    const Index count = all > near_size && !shape.has_gaps() ? all / blocks.count : 0;
    return {y, start + blocks_on * count, count};
  }

  /// Calls body(packed weights, their output channels), once for all `outs` or once for each panel.
  void with_weights(const ConvJob<T>& job, Window outs, Callback<const PackedWeights<T>&, Window> body) const {
    if (job.packed != nullptr) return body(*job.packed, outs);
    PackedWeights<T> own = weight_layout(panel_width);
    for (own.first_column = outs.first; own.first_column < outs.first + outs.count; own.first_column += panel_width) {
      const Window columns = panel(own.first_column / panel_width);
      pack(job.weights, 0, columns, own);
      body(own, columns);
    }
  }
};

/// All weights, in the layout that a method reads.
template <class T>
PackedWeights<T> pack_all(const ConvMethod<T>& method, const WeightView<T>& weights) {
  PackedWeights<T> packed = method.weight_layout(method.shape.outs);
  const Index panels = method.panels();
  const Index cost = method.shape.taps() * method.shape.ins * method.panel_width;
  parallel_for(method.shape.groups * panels, cost, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task)
      method.pack(weights, task / panels, method.panel(task % panels), packed);
  });
  return packed;
}

}  // namespace tarn::core::fast
