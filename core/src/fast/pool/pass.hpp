// Forward, each output gathers from a window of inputs. Backward, each input gathers from the outputs that cover it. So
// both passes fill a target from windows of a source. Each element is one thread's, and there are no locks.
#pragma once

#include "fast/table.hpp"

namespace tarn::core::fast {

using kernels::Reducer;

enum class Pass { forward, backward };

/// The channels in a unit, which is a plane or a channels-last sample.
inline Index unit_channels(const Shape& shape, Layout layout) { return layout == Layout::planar ? 1 : shape[1]; }

template <class T>
kernels::ArgmaxOut<T> argmax_out(const Argmax& argmax) {
  if constexpr (std::is_same_v<T, float>) {
    if (argmax.narrow != nullptr) return {.narrow = argmax.narrow->data()};
  }
  return {.wide = argmax.indices.defined() ? argmax.indices.writable<Index>() : nullptr};
}

/// What a plan computes.
struct PoolKind {
  Pass pass;
  Reducer reducer;
  Divisor divisor{};
  bool maps_elements = false;  ///< Whether there is an elementwise step before or after the kernel.
};

/// One axis as a pass sees it: each target has a window of sources, which are `step` apart.
struct PassAxis {
  PassAxis(const Axis& along, Pass direction) : axis(along), pass(direction) {
    const bool forward = pass == Pass::forward;
    targets = forward ? axis.output : axis.input;
    sources = forward ? axis.input : axis.output;
    step = std::min(forward ? axis.dilation : axis.covering_step(), sources);
    if (axis.kind != WindowKind::sliding) return;
    // The outputs whose windows are whole.
    steady_begin = ceil_div(axis.before, axis.stride);
    steady_end = std::min(floor_div(axis.input + axis.before - axis.span(), axis.stride) + 1, axis.output);
    advance = axis.stride;
    if (forward) return;
    // The inputs that no other window reaches, nor would if there were more.
    steady_begin = std::max<Index>((steady_begin - 1) * axis.stride - axis.before + axis.span(), 0);
    steady_end = std::min(steady_end * axis.stride - axis.before, axis.input);
    period = axis.stride;
    advance = 1;
  }

  Window window(Index target) const { return pass == Pass::forward ? axis.window(target) : axis.covering(target); }

  Axis axis;
  Pass pass;
  Index targets, sources, step;
  /// Among the targets in [steady_begin, steady_end), going `period` on moves a window `advance` sources on.
  Index steady_begin = 0, steady_end = 0, period = 1, advance = 0;
};

/// What all slabs of a pass have in common.
struct PoolPass {
  PoolPass(const Geometry& windows, Layout layout, const PoolKind& computed)
      : geometry(windows),
        kind(computed),
        axes{{{windows.axes[0], kind.pass}, {windows.axes[1], kind.pass}, {windows.axes[2], kind.pass}}},
        channels(unit_channels(windows.input, layout)) {
    while (cut < 2 && axes[cut].targets == 1 && axes[cut].sources == 1) ++cut;
  }

  Geometry geometry;
  PoolKind kind;
  std::array<PassAxis, 3> axes;
  Index channels;       ///< In a unit.
  std::size_t cut = 0;  ///< The outermost axis that is longer than 1, along which a unit may be cut into bands.
};

}  // namespace tarn::core::fast
