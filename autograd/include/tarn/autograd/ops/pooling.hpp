// The pooling ops. Each that is linear has its transpose as its gradient, and is that op's gradient in turn.
#pragma once

#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/pooling.hpp>

#include <cmath>

namespace tarn::ops {

/// What all of them have. A gradient that is made from `*this` gets the same.
struct PoolWindows {
  std::string name;
  core::Geometry geometry;
  Layout layout;  ///< Of the input.

  /// A graph may give a forward pass fewer samples than there were.
  core::Geometry on(const Array& x) const { return geometry.for_batch(x.shape()[0]); }
  /// That of a forward pass. The backward ones are never put off.
  Inferred infer(const Outlines& in) const { return Array::outline(geometry.output, in[0].dtype(), layout); }
  bool operator==(const PoolWindows&) const = default;
};

/// Adds each value at the place where a maximum was.
struct ToArgmax : PoolWindows {
  core::Argmax argmax;

  Value value(const Inputs& in) const {
    return {core::max_pool_backward(in[0], argmax, geometry, layout), argmax.indices};
  }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const {
    const Tensor indices(argmax.as_indices(geometry.output, layout));
    return {gather(b.grad.flatten(2), 2, indices.flatten(2)).reshape(geometry.output)};
  }
};

/// Over sliding or adaptive windows.
struct MaxPoolOp : PoolWindows {
  core::Track track;

  /// The extra is the int64 indices, if the user wants them. The notes are the argmax in either form, for the gradient.
  static Value kept(const core::MaxPooled& y) { return {y.values, y.argmax.indices, y.argmax}; }
  Value value(const Inputs& in) const { return kept(core::max_pool(in[0], on(in[0]), track)); }
  bool operator==(const MaxPoolOp&) const = default;
  Samples samples(int) const { return track == core::Track::indices ? Samples::mixed : Samples::all_inputs; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const {
    return {apply(ToArgmax{*this, std::any_cast<const core::Argmax&>(b.notes())}, {b.grad})};
  }
};

/// Its second input is the random samples that place the windows.
struct FractionalMaxPoolOp : MaxPoolOp {
  Sequence sequence;
  bool overlap;

  Value value(const Inputs& in) const {
    return kept(core::fractional_max_pool(in[0], on(in[0]), in[1], sequence, overlap, track));
  }
};

/// With `transposed`, it spreads each value over its window.
struct AvgPoolOp : PoolWindows {
  core::Divisor divisor;
  bool transposed = false;

  Value value(const Inputs& in) const {
    return transposed ? core::avg_pool_backward(in[0], geometry, divisor, layout)
                      : core::avg_pool(in[0], on(in[0]), divisor);
  }
  bool operator==(const AvgPoolOp&) const = default;
  Samples samples(int) const { return transposed ? Samples::mixed : Samples::first_input; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {apply(AvgPoolOp{*this, divisor, !transposed}, {b.grad})}; }
};

struct LPPoolOp : PoolWindows {
  core::Divisor divisor;
  core::Power power;

  Value value(const Inputs& in) const { return core::lp_pool(in[0], on(in[0]), divisor, power); }
  static Samples samples(int) { return Samples::first_input; }
  static Reads reads(const Outlines&) { return {.inputs = {true}, .output = true}; }
  Grads gradient(const Backprop& b) const {
    if (!b.creates_graph())
      return {Tensor(
          core::lp_pool_backward(b.grad.array(), b.input(0).array(), b.output().array(), geometry, divisor, power))};
    // The kernels' formula in ops, and in float64, since the two powers may be far apart.
    const Tensor x = b.input(0).to(float64);
    const Tensor shares = b.grad * size_to_the(b.output().to(float64), 1 - power.p);
    const Tensor sums = apply(AvgPoolOp{*this, divisor, true}, {shares});
    if (power.p == 2 || power.is_plain_sum()) return {power.p == 2 ? sums * x : sums};  // These are smooth at 0.
    return {sums * size_to_the(x, power.p - 1) * (power.keeps_sign() ? Operand(1) : sign(x.detach()))};
  }

  /// |v|^exponent, but 0 at 0, with a derivative of 0.
  static Tensor size_to_the(const Tensor& v, double exponent) {
    return where(v == 0, 0, pow(where(v == 0, 1, abs(v)), exponent));
  }
};

struct InfiniteLPPoolOp : MaxPoolOp {
  core::Power power;

  Value value(const Inputs& in) const { return kept(core::infinite_lp_pool(in[0], on(in[0]), power, track)); }
  static Reads reads(const Outlines&) { return {.inputs = {true}}; }
  Grads gradient(const Backprop& b) const { return {MaxPoolOp::gradient(b)[0] * sign(b.input(0).detach())}; }
};

/// Its second input is the indices. With `transposed`, it takes the values back from them.
struct UnpoolOp : PoolWindows {
  bool transposed = false;
  bool distinct = false;  ///< Whether the indices are known to differ.

  Value value(const Inputs& in) const {
    if (transposed) return {core::unpool_backward(in[0], in[1], layout, distinct), {}, distinct};
    const core::Unpooled y = core::unpool(name, in[0], in[1], geometry);
    return {y.values, {}, y.distinct};
  }
  Inferred infer(const Outlines& in) const {
    Inferred whole = Array::outline(geometry.input, in[0].dtype(), layout);
    whole.checks_values = true;
    return whole;
  }
  static Reads reads(const Outlines&) { return {.inputs = {false, true}}; }
  Grads gradient(const Backprop& b) const {
    return {apply(UnpoolOp{*this, !transposed, std::any_cast<bool>(b.notes())}, {b.grad, b.input(1)})};
  }
};

}  // namespace tarn::ops
