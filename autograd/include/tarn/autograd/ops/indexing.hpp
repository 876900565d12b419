// The ops that copy elements to other places.
#pragma once

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/gather.hpp>

namespace tarn::ops {

/// Its inputs are the values, their positions, and what they are added to. It and Gather are each other's gradient.
struct ScatterAdd {
  static constexpr const char* name = "scatter_add";
  int axis;
  Shape order;

  Value value(const Inputs& in) const {
    const Array total = Array::empty_in_order(in[2].shape(), in[2].dtype(), order);
    total.copy_from(in[2]);
    core::scatter_add(total, axis, in[1], in[0]);
    return total;
  }
  Inferred infer(const Outlines& in) const { return Array::outline(in[2].shape(), in[2].dtype(), order); }
  static Reads reads(const Outlines&) { return {.inputs = {false, true}}; }
  Grads gradient(const Backprop& b) const {
    return {b.for_input(0, [&] { return take("gather", b.grad, axis, b.input(1)); }), {}, b.grad};
  }
};

struct Gather {
  const char* name;
  int axis;

  Value value(const Inputs& in) const { return core::gather(in[0], axis, in[1]); }
  static Inferred infer(const Outlines& in) { return outline_like(in[0], in[1].shape(), in[0].dtype()); }
  static Reads reads(const Outlines&) { return {.inputs = {false, true}}; }
  Grads gradient(const Backprop& b) const {
    return {apply(ScatterAdd{axis, b.order(0)}, {b.grad, b.input(1), zeros({}, b.grad.dtype()).expand(b.shape(0))})};
  }
  Grads add_gradient(const Backprop& b, const Array& total) const {
    core::scatter_add(total, axis, b.input(1).array(), b.grad.array());
    return {};
  }
};

/// A Gather whose positions are the same for a whole slice, so that slices can be copied a vector at a time.
struct GatherSlices : Gather {
  core::Resampling passes;
  Value value(const Inputs& in) const { return passes.run(in[0]); }
  Grads gradient(const Backprop& b) const { return {resample("scatter_add", b.grad, passes.transposed())}; }
};

/// As an op, the check does not keep a model from being exported.
struct CheckPositions {
  const char* name;
  Shape shape;
  int axis;
  Value value(const Inputs& in) const {
    core::check_positions(name, in[0], shape, axis);
    return in[0];
  }
  static Inferred infer(const Outlines& in) {
    Inferred same = Inferred::view(in[0].outline());
    same.checks_values = true;
    return same;
  }
};

/// Input i goes from bounds[i] to bounds[i + 1] along the axis.
struct Cat {
  static constexpr const char* name = "cat";
  int axis;
  std::vector<Index> bounds;
  DType dtype;
  Shape order;

  Value value(const Inputs& in) const {
    Shape shape = in[0].shape();
    shape[axis] = bounds.back();
    const Array joined = Array::empty_in_order(shape, dtype, order);
    std::vector<const Array*> parts;
    for (const Tensor& part : in.tensors) parts.push_back(&part.array());
    core::concatenate(parts, axis, joined);
    return joined;
  }
  Inferred infer(const Outlines& in) const {
    Shape shape = in[0].shape();
    shape[axis] = bounds.back();
    return Array::outline(shape, dtype, order);
  }
  bool operator==(const Cat&) const = default;
  Samples samples(int) const { return axis == 0 ? Samples::mixed : Samples::all_inputs; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const {
    Grads grads;
    for (std::size_t i = 0; i + 1 < bounds.size(); ++i)
      grads.push_back(b.for_input(i, [&] { return b.grad.slice(axis, bounds[i], bounds[i + 1]); }));
    return grads;
  }
};

struct Resample {
  const char* name;
  core::Resampling passes;
  Value value(const Inputs& in) const { return passes.run(in[0]); }
  Inferred infer(const Outlines& in) const { return Array::outline(passes.to.shape, in[0].dtype(), passes.to.order); }
  Samples samples(int) const { return !passes.keeps_samples_apart() ? Samples::mixed : Samples::first_input; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {resample(name, b.grad, passes.transposed())}; }
};

struct Flip {
  static constexpr const char* name = "flip";
  Shape axes;
  Value value(const Inputs& in) const { return core::flip(in[0], axes); }
  static Inferred infer(const Outlines& in) { return outline_like(in[0]); }
  bool operator==(const Flip&) const = default;
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {apply(*this, {b.grad})}; }
};

/// The last `shift` positions of an axis come first.
struct Roll {
  static constexpr const char* name = "roll";
  int axis;
  Index shift, length;
  Value value(const Inputs& in) const {
    const Array y = Array::empty_in_order(in[0].shape(), in[0].dtype(), in[0].memory_order());
    y.slice(axis, 0, shift).copy_from(in[0].slice(axis, length - shift, length));
    y.slice(axis, shift, length).copy_from(in[0].slice(axis, 0, length - shift));
    return y;
  }
  static Inferred infer(const Outlines& in) { return outline_like(in[0]); }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {apply(Roll{axis, length - shift, length}, {b.grad})}; }
};

/// Puts x at `starts` in a larger array of one value.
struct Pad {
  static constexpr const char* name = "pad";
  Shape starts, whole;
  double fill;

  Tensor middle(Tensor all, const Shape& sizes) const {
    for (int axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] < whole[axis]) all = all.slice(axis, starts[axis], starts[axis] + sizes[axis]);
    }
    return all;
  }
  Value value(const Inputs& in) const {
    const Array y = Array::full_in_order(whole, fill, in[0].dtype(), in[0].memory_order());
    middle(Tensor(y), in[0].shape()).array().copy_from(in[0]);
    return y;
  }
  Inferred infer(const Outlines& in) const { return outline_like(in[0], whole, in[0].dtype()); }
  bool operator==(const Pad&) const = default;
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {middle(b.grad, b.shape(0))}; }
};

/// Its inputs are images, and points in them.
struct SamplePoints {
  static constexpr const char* name = "grid_sample";
  static Value value(const Inputs& in) { return core::sample_points(in[0], in[1]); }
  static Inferred infer(const Outlines& in) {
    const Shape shape{in[0].size(0), in[0].size(1), in[1].size(1), in[1].size(2)};
    return Array::outline(shape, in[0].dtype(), in[0].nearest_layout());
  }
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  static Grads gradient(const Backprop& b) {
    if (b.creates_graph()) return b.through(in_ops, b.grad);
    const auto grads = core::sample_points_grad(b.input(0).array(), b.input(1).array(), b.grad.array(), b.wants(0));
    return {Tensor(grads[0]), Tensor(grads[1])};
  }
  /// The value in ops that have second derivatives.
  static Tensor in_ops(const std::vector<Tensor>& in);
};

}  // namespace tarn::ops
