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
        taps_(tap_offsets(conv.ins)),
        outputs_(offset_table(blocks.size, conv.output_pitch)) {}

  void forward(const ConvJob<T>& job, const ConvBlock& block, Window all_outs) const override {
    const BlockInput<T> x(job.input, shape, blocks, block);
    const Local<T> scratch(input_.scratch_size());
    const T* pixels = input_.read(x, block, scratch.data());
    this->with_weights(job, all_outs, [&](const PackedWeights<T>& weights, Window outs) {
      for (Index group = 0; group < shape.groups; ++group) {
        const Index channel = group * shape.outs + outs.first;
        const Index start = offset_of(block.first, shape.output_pitch) + channel;
        kernels::table<T>().product(
            {.a = pixels + group * shape.ins,
             .rows = windows_.data(),
             .depth = taps_.data(),
             .m = block.size.numel(),
             .n = outs.count,
             .k = std::ssize(taps_),
             .b = weights.panels(group, outs.first),
             .c = job.y + start,
             .c_rows = outputs_.data(),
             .depthwise = shape.depthwise,
             .epilogue = job.epilogue.from(channel),
             .addend = job.addend_from(start),
             .upcoming = {x.next.part(group, shape.groups), this->outputs_from(job.y, start, 1)}});
      }
    });
  }

  /// The same product with the two tables swapped: it sums over windows, for each tap and input channel.
  void weight_grad(const WeightGradJob<T>& job) const override {
    const std::vector<Index> taps = tap_offsets(job.ins.count);
    const std::vector<Index> sum_rows = offset_table({std::ssize(taps)}, {shape.groups * job.outs.count});
    const Local<T> scratch(input_.scratch_size());
    for (Index number = 0; number < job.blocks.count; ++number) {
      const ConvBlock block = blocks[job.blocks.first + number];
      const BlockInput<T> x(job.input, shape, blocks, block);
      const T* pixels = input_.read(x, block, scratch.data()) + job.ins.first;
      const Index start = offset_of(block.first, shape.output_pitch);
      const T* grads = job.grad + start + job.outs.first;
      const kernels::Upcoming<T> next_grads = this->outputs_from(job.grad, start, 1);
      for (Index group = 0; group < shape.groups; ++group) {
        kernels::table<T>().product(
            {.a = pixels + group * shape.ins,
             .rows = taps.data(),
             .depth = windows_.data(),
             .m = std::ssize(taps),
             .n = job.outs.count,
             .k = block.size.numel(),
             .b = row_major(grads + group * shape.outs, shape.out_channels, panel_width),
             .c = job.sums + group * shape.outs,
             .c_rows = sum_rows.data(),
             .accumulate = number > 0,
             .depthwise = shape.depthwise,
             .upcoming = {x.next.part(group, shape.groups), next_grads.part(group, shape.groups)}});
      }
    }
  }

 private:
  // Where each tap lies in a window, for so many channels. Of the steps, the first is the batch's.
  std::vector<Index> tap_offsets(Index channels) const {
    const Shape steps = input_.steps(&Axis::dilation);
    return offset_table(shape.kernel().with(3, channels), {steps[1], steps[2], steps[3], 1});
  }

  PaddedInput input_;
  std::vector<Index> windows_;  // Where each window of a block starts in the input,
  std::vector<Index> taps_;     // where its numbers lie from there, by tap and input channel,
  std::vector<Index> outputs_;  // and where its results go.
};

}  // namespace tarn::core::fast
