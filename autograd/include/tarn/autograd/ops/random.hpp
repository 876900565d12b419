#pragma once

#include <tarn/autograd/op.hpp>
#include <tarn/core/random.hpp>

namespace tarn::ops {

/// It has its place in the stream from the start, so it gives the same whenever it runs.
struct Random {
  static constexpr const char* name = "random";
  core::Draw draw;
  Shape order;
  Value value(const Inputs&) const { return draw.values().in_order(order); }
  Inferred infer(const Outlines&) const { return Array::outline(draw.shape, draw.dtype, order); }
};

}  // namespace tarn::ops
