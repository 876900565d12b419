#pragma once

#include <tarn/core/conv.hpp>

#include "fast/conv/blocks.hpp"

namespace tarn::core::fast {

/// All that a method knows of a convolution of channels-last data, before it sees any values.
struct ConvShape {
  /// `inputs` and `outputs` are the channels of all groups.
  ConvShape(const std::array<Axis, 3>& spatial, Index batch, Index group_count, Index inputs, Index outputs)
      : axes{{{.input = batch, .output = batch}, spatial[0], spatial[1], spatial[2]}},
        in_channels(inputs),
        out_channels(outputs),
        depthwise(group_count > 1 && inputs == group_count && outputs == group_count),
        groups(depthwise ? 1 : group_count),
        ins(inputs / group_count),
        outs(outputs / groups),
        output_pitch(pixel_pitch(each_of(axes, &Axis::output), outputs)) {}

  /// The pixels of a pointwise one count as a single row, so that a block may start anywhere.
  explicit ConvShape(const Convolution& conv)
      : ConvShape(conv.geometry.axes, conv.geometry.input[0], conv.groups, conv.geometry.input[1],
                  conv.geometry.output[1]) {
    if (!is_pointwise()) return;
    const Index pixels = output_pixels();
    axes.fill({.input = 1, .output = 1});
    axes[3] = {.input = pixels, .output = pixels};
    output_pitch = pixel_pitch(each_of(axes, &Axis::output), out_channels);
  }

  /// Whether each pixel of the output is made of the same one of the input.
  bool is_pointwise() const {
    return std::all_of(axes.begin(), axes.end(), [](const Axis& axis) {
      return axis.kernel == 1 && axis.before == 0 && axis.output == axis.input && (axis.stride == 1 || axis.input == 1);
    });
  }

  Shape kernel() const { return {axes[1].kernel, axes[2].kernel, axes[3].kernel}; }
  Index taps() const { return axes[1].kernel * axes[2].kernel * axes[3].kernel; }
  Index input_pixels() const { return axes[0].input * axes[1].input * axes[2].input * axes[3].input; }
  Index output_pixels() const { return axes[0].output * axes[1].output * axes[2].output * axes[3].output; }
  bool has_gaps() const { return output_pitch[3] > out_channels; }
  /// The multiply-adds of the definition, in vectors of output channels.
  double multiply_adds(Index lanes) const {
    return static_cast<double>(output_pixels()) * static_cast<double>(taps() * ins * groups * ceil_div(outs, lanes));
  }
  /// Whether a task can take only some of the channels.
  bool can_share() const { return groups == 1 && !depthwise; }
  /// Whether the weights are too many for the second-level cache, so that each block fetches them from afar.
  bool has_many_weights() const { return taps() * ins * out_channels >= 1 << 18; }
  /// So many pixels' inputs and outputs stay in the second-level cache, and pay for fetching the weights.
  Index pixels_in_cache() const {
    return std::clamp<Index>(16384 / (in_channels + out_channels), has_many_weights() ? 256 : 96, 1024);
  }

  ConvAxes axes;  ///< The batch, and then the three spatial axes of the Geometry.
  Index in_channels, out_channels;
  bool depthwise;           ///< If so the channels count as one group, in which each output has one input.
  Index groups, ins, outs;  ///< The last two are the channels of one group.
  Shape output_pitch;       ///< The distances between output pixels. An input gradient leaves gaps between them.
};

}  // namespace tarn::core::fast
