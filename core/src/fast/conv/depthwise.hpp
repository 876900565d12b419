// The method for 1-D and 2-D convolutions in which each channel has a filter of its own. Its kernels, in
// kernels/depthwise_rows.hpp, read the image where it lies, and load an input once for all windows of a row.
#pragma once

#include "fast/conv/method.hpp"

namespace tarn::core::fast {

template <class T>
class Depthwise final : public ConvMethod<T> {
  using ConvMethod<T>::shape, ConvMethod<T>::blocks, ConvMethod<T>::panel_width;

 public:
  static bool applies(const ConvShape& conv) {
    const Axis& depth = conv.axes[1];
    const bool is_flat = depth.input == 1 && depth.output == 1 && depth.kernel == 1 && depth.before == 0;
    return conv.depthwise && is_flat && kernels::table<T>().depthwise != nullptr &&
           kernels::DepthwiseBox<T>::has_kernel(conv.axes[3]);
  }

  static double cost(const ConvShape& conv) { return conv.multiply_adds(kernels::table<T>().lanes) / 2; }

  Depthwise(const ConvShape& conv, Index least_blocks)
      : ConvMethod<T>("depthwise", conv, {conv.axes, conv.pixels_in_cache(), least_blocks}, kernels::table<T>().lanes) {
  }

  void forward(const ConvJob<T>& job, const ConvBlock& block, Window /*outs*/) const override {
    for_each_sample(job.input, block, [&](const kernels::DepthwiseBox<T>& box, Index start) {
      kernels::table<T>().depthwise(box, job.packed->panel(0, 0), job.epilogue, job.addend_from(start), job.y + start);
    });
  }

  void weight_grad(const WeightGradJob<T>& job) const override {
    const Index channels = shape.outs;
    const Index packed_size = shape.taps() * ceil_div(channels, panel_width) * panel_width;
    const Local<T> of_block(packed_size);  // One long sum would lose its small terms.
    const Local<T> total(packed_size);
    std::fill_n(total.data(), packed_size, T(0));
    for (Index number = 0; number < job.blocks.count; ++number) {
      std::fill_n(of_block.data(), packed_size, T(0));
      for_each_sample(job.input, blocks[job.blocks.first + number],
                      [&](const kernels::DepthwiseBox<T>& box, Index start) {
                        kernels::table<T>().depthwise_weight_grad(box, job.grad + start, of_block.data());
                      });
      std::transform(total.data(), total.data() + packed_size, of_block.data(), total.data(), std::plus());
    }
    // The total lies as the packed weights do.
    const T* packed = total.data();
    for (Index c = 0; c < channels; c += panel_width) {
      for (Index tap = 0; tap < shape.taps(); ++tap, packed += panel_width)
        std::copy_n(packed, std::min(panel_width, channels - c), job.sums + tap * channels + c);
    }
  }

 private:
  // Calls body(the block's part of a sample, where that starts in the output).
  template <class Body>
  void for_each_sample(const ConvInput<T>& input, const ConvBlock& block, Body body) const {
    const BlockInput<T> x(input, shape, blocks, block);
    const Shape& pitch = shape.output_pitch;
    const Index image_size = shape.axes[2].input * shape.axes[3].input * shape.in_channels;
    // After a prologue the block's own inputs are at hand, and the time is used to fetch the next block's.
    const Index ahead_shift = input.prologue != nullptr ? x.next.first : 0;
    for (Index n = 0; n < block.size[0]; ++n) {
      body({.image = x.data,
            .origin = x.origin + (block.first[0] + n) * image_size,
            .height = shape.axes[2],
            .width = shape.axes[3],
            .channels = shape.in_channels,
            .lines = {block.first[2], block.size[2]},
            .columns = {block.first[3], block.size[3]},
            .line_pitch = pitch[2],
            .column_pitch = pitch[3],
            .ahead = input.data,
            .ahead_shift = ahead_shift},
           offset_of(block.first, pitch) + n * pitch[0]);
    }
  }
};

}  // namespace tarn::core::fast
