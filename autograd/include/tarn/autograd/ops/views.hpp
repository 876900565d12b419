// The ops that rearrange or copy elements without changing them.
#pragma once

#include <tarn/autograd/ops/shared.hpp>

namespace tarn::ops {

struct Reshape {
  static constexpr const char* name = "reshape";
  Shape shape;
  Value value(const Inputs& in) const { return in[0].reshape(shape); }
  Inferred infer(const Outlines& in) const {
    const Array result = in[0].outline().reshape(shape);
    return in[0].can_view_as(result.shape()) ? Inferred::view(result) : result;
  }
  bool operator==(const Reshape&) const = default;
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) { return {b.grad.reshape(b.shape(0))}; }
};

struct Permute {
  const char* name;
  Shape axes;
  Value value(const Inputs& in) const { return in[0].permute(axes); }
  Inferred infer(const Outlines& in) const { return Inferred::view(in[0].outline().permute(axes)); }
  bool operator==(const Permute&) const = default;
  Samples samples(int rank) const { return rank == 0 || axes[0] % rank != 0 ? Samples::mixed : Samples::first_input; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {b.grad.permute(undoing(axes))}; }
};

struct Expand {
  static constexpr const char* name = "expand";
  Shape shape;
  Value value(const Inputs& in) const { return in[0].expand(shape); }
  Inferred infer(const Outlines& in) const { return Inferred::view(in[0].outline().expand(shape)); }
  bool operator==(const Expand&) const = default;
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) { return {sum_to(b.grad, b.shape(0))}; }
};

struct Range {
  Array of(const Array& whole) const { return whole.slice(axis, start, stop, step); }
  bool operator==(const Range&) const = default;
  Index axis, start, stop, step;
};

/// Puts a slice back among zeros. It and Slice are each other's gradient.
struct Unslice {
  static constexpr const char* name = "unslice";
  Range range;
  Shape whole, order;

  Value value(const Inputs& in) const {
    const Array padded = Array::full_in_order(whole, 0, in[0].dtype(), order);
    range.of(padded).copy_from(in[0]);
    return padded;
  }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {b.grad.slice(range.axis, range.start, range.stop, range.step)}; }
};

struct Slice {
  static constexpr const char* name = "slice";
  Range range;

  Value value(const Inputs& in) const { return range.of(in[0]); }
  Inferred infer(const Outlines& in) const { return Inferred::view(range.of(in[0].outline())); }
  bool operator==(const Slice&) const = default;
  Samples samples(int rank) const { return range.axis % rank == 0 ? Samples::mixed : Samples::first_input; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const {
    const int axis = core::wrap_axis(name, range.axis, b.shape(0));
    const Index length = b.shape(0)[axis];
    // Spreading out many lines is quicker by a table.
    if (range.step == 1 || b.grad.numel() < 16 * length)
      return {apply(Unslice{range, b.shape(0), b.order(0)}, {b.grad})};
    const Index first = std::max<Index>(range.start < 0 ? range.start + length : range.start, 0);
    core::Resampling picking({b.shape(0), b.order(0)}, {b.shape(0), b.order(0)});
    picking.add(axis, core::Taps::copying(length, b.grad.size(axis), [&](Index i) { return first + i * range.step; }));
    return {resample("unslice", b.grad, picking.transposed())};
  }
  Grads add_gradient(const Backprop& b, const Array& total) const {
    core::binary_in_place(core::Binary::add, range.of(total), b.grad.array());
    return {};
  }
};

/// A copy hands its gradient on as it is; the tape converts the dtype.
struct Copy {
  const char* name;
  DType dtype;
  Shape order;

  Value value(const Inputs& in) const {
    const Array copy = Array::empty_in_order(in[0].shape(), dtype, order);
    copy.copy_from(in[0]);
    return copy;
  }
  Inferred infer(const Outlines& in) const { return Array::outline(in[0].shape(), dtype, order); }
  bool operator==(const Copy&) const = default;
  static Samples samples(int) { return Samples::first_input; }
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) { return {b.grad}; }
};

struct Detach {
  static constexpr const char* name = "detach";
  static Value value(const Inputs& in) { return in[0]; }
  static Inferred infer(const Outlines& in) { return Inferred::view(in[0].outline()); }
  static Samples samples(int) { return Samples::first_input; }
};

}  // namespace tarn::ops
