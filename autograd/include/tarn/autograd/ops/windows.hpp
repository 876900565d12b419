#pragma once

#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/windows.hpp>

namespace tarn::ops {

/// From (N, C, spatial...) to (N, C, outputs..., taps). In memory the taps come before the pixels, so that a reduction
/// over them adds whole planes, and its result has the input's layout.
struct Windows {
  const char* name;
  core::Geometry geometry;
  Layout layout;
  double fill;

  /// The copies that make them, an axis a pass.
  core::Resampling passes() const;
  /// Those of the result.
  core::Arrangement arrangement() const;

  Value value(const Inputs& in) const { return passes().run(in[0]); }
  Inferred infer(const Outlines& in) const {
    const auto [shape, order] = arrangement();
    return Array::outline(shape, in[0].dtype(), order);
  }
  bool operator==(const Windows&) const = default;
  static Samples samples(int) { return Samples::first_input; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {resample(name, b.grad, passes().transposed())}; }
};

}  // namespace tarn::ops
