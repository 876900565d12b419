// The direct method: a matrix with a row for each window, times the weights. That matrix is never made. The product
// kernel finds its numbers in the image through two tables of offsets. It is `product` in product/kernels/tiles.hpp, as
// compiled for the SIMD level in use, and table.hpp explains its arguments.
#pragma once

#include "fast/conv/method.hpp"
#include "fast/conv/padded_input.hpp"

namespace tarn::core::fast {

template <class T>
class Direct final : public ConvMethod<T> {
  using ConvMethod<T>::shape, ConvMethod<T>::blocks, ConvMethod<T>::panel_width;

 public:
  static bool applies(const ConvShape&) { return true; }

  /// Two multiply-adds a cycle, or one if each must load an input of its own.
  static double cost(const ConvShape& conv) {
    return conv.multiply_adds(kernels::table<T>().lanes) / (conv.depthwise ? 1 : 2);
  }

  Direct(const ConvShape& conv, Index least_blocks)
      : ConvMethod<T>("direct", conv, {conv.axes, conv.pixels_in_cache(), least_blocks},
                      kernels::table<T>().panel_width(conv.outs)),
        input_(conv.axes, blocks.size, conv.in_channels),
        windows_(offset_table(blocks.size, input_.steps(&Axis::stride))),
        taps_(tap_offsets(conv, input_.steps(&Axis::dilation))),
        outputs_(offset_table(blocks.size, conv.output_pitch)),
        sum_rows_(offset_table({std::ssize(taps_)}, {conv.out_channels})) {}

  PackedWeights<T> pack(const WeightView<T>& weights) const override {
    return pack_by_tap(shape, weights, panel_width);
  }

  void forward(const ConvJob<T>& job, const ConvBlock& block, Window outs) const override {
    const Local<T> scratch(input_.scratch_size());
    const T* pixels = input_.read(job.x, block, scratch.data());
    const Index windows = block.size.numel();
    for (Index group = 0; group < shape.groups; ++group) {
      const Index channel = group * shape.outs + outs.first;
      const Index start = offset_of(block.first, shape.output_pitch) + channel;
      kernels::table<T>().product({.a = pixels + group * shape.ins,
                                   .rows = windows_.data(),
                                   .depth = taps_.data(),
                                   .m = windows,
                                   .n = outs.count,
                                   .k = std::ssize(taps_),
                                   .b = job.weights.panels(group, outs.first),
                                   .c = job.y + start,
                                   .c_rows = outputs_.data(),
                                   .depthwise = shape.depthwise,
                                   .epilogue = job.epilogue.from(channel),
                                   .addend = job.addend_from(start)});
    }
  }

  /// The same product with the two tables swapped: it sums over windows, for each tap and input channel.
  void weight_grad(const T* x, const T* grad, Index begin, Index end, T* sums) const override {
    const Local<T> scratch(input_.scratch_size());
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = blocks[number];
      const T* pixels = input_.read(x, block, scratch.data());
      const T* grads = grad + offset_of(block.first, shape.output_pitch);
      for (Index group = 0; group < shape.groups; ++group) {
        kernels::table<T>().product({.a = pixels + group * shape.ins,
                                     .rows = taps_.data(),
                                     .depth = windows_.data(),
                                     .m = std::ssize(taps_),
                                     .n = shape.outs,
                                     .k = block.size.numel(),
                                     .b = row_major(grads + group * shape.outs, shape.out_channels, panel_width),
                                     .c = sums + group * shape.outs,
                                     .c_rows = sum_rows_.data(),
                                     .accumulate = number > begin,
                                     .depthwise = shape.depthwise});
      }
    }
  }

 private:
  // Where each tap and channel lies in a window. Of the steps, the first is the batch's; channels lie side by side.
  static std::vector<Index> tap_offsets(const ConvShape& conv, const Shape& steps) {
    const Shape sizes{conv.axes[1].kernel, conv.axes[2].kernel, conv.axes[3].kernel, conv.ins};
    return offset_table(sizes, {steps[1], steps[2], steps[3], 1});
  }

  PaddedInput input_;
  std::vector<Index> windows_;   // Where each window of a block starts in the input,
  std::vector<Index> taps_;      // where its numbers lie from there, by tap and input channel,
  std::vector<Index> outputs_;   // and where its results go.
  std::vector<Index> sum_rows_;  // Where each tap and input channel has its row of the weight's gradient.
};

}  // namespace tarn::core::fast
