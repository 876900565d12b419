// Tensor's members that rearrange or copy elements without changing them.
#include "known_ops.hpp"

namespace tarn {
namespace {

struct Permute {
  static constexpr const char* name = "permute";
  Shape axes;
  Value value(const Inputs& in) const { return in[0].permute(axes); }
  Inferred infer(const Outlines& in) const { return Inferred::view(in[0].outline().permute(axes)); }
  bool operator==(const Permute&) const = default;
  Samples samples(int rank) const { return rank == 0 || axes[0] % rank != 0 ? Samples::mixed : Samples::first_input; }
  Grads gradient(const Backprop& b) const { return {b.grad.permute(undoing(axes))}; }
  Meaning meaning() const { return {Meaning::permute, axes}; }
};

struct Transpose {
  static constexpr const char* name = "transpose";
  Index first, second;
  Value value(const Inputs& in) const { return in[0].transpose(first, second); }
  Inferred infer(const Outlines& in) const { return Inferred::view(in[0].outline().transpose(first, second)); }
  bool operator==(const Transpose&) const = default;
  Samples samples(int rank) const {
    return first % rank == 0 || second % rank == 0 ? Samples::mixed : Samples::first_input;
  }
  Grads gradient(const Backprop& b) const { return {b.grad.transpose(first, second)}; }
  Meaning meaning() const { return {Meaning::transpose, {first, second}}; }
};

struct Expand {
  static constexpr const char* name = "expand";
  Shape shape;
  Value value(const Inputs& in) const { return in[0].expand(shape); }
  Inferred infer(const Outlines& in) const { return Inferred::view(in[0].outline().expand(shape)); }
  bool operator==(const Expand&) const = default;
  static Grads gradient(const Backprop& b) { return {sum_to(b.grad, b.shape(0))}; }
  static Meaning meaning() { return {Meaning::expand}; }
};

struct Range {
  Array of(const Array& whole) const { return whole.slice(axis, start, stop, step); }
  bool operator==(const Range&) const = default;
  Index axis, start, stop, step;
};

// Puts a slice back among zeros. It and Slice are each other's gradient.
struct Unslice {
  static constexpr const char* name = "unslice";
  Range range;
  Shape whole, order;

  Value value(const Inputs& in) const {
    const Array padded = Array::full_in_order(whole, 0, in[0].dtype(), order);
    range.of(padded).copy_from(in[0]);
    return padded;
  }
  Grads gradient(const Backprop& b) const { return {b.grad.slice(range.axis, range.start, range.stop, range.step)}; }
};

struct Slice {
  static constexpr const char* name = "slice";
  Range range;

  Value value(const Inputs& in) const { return range.of(in[0]); }
  Inferred infer(const Outlines& in) const { return Inferred::view(range.of(in[0].outline())); }
  bool operator==(const Slice&) const = default;
  Samples samples(int rank) const { return range.axis % rank == 0 ? Samples::mixed : Samples::first_input; }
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
  void add_gradient(const Backprop& b, const Array& total) const {
    core::binary_in_place(core::Binary::add, range.of(total), b.grad.array());
  }
  Meaning meaning() const { return {Meaning::slice, {range.axis, range.start, range.stop, range.step}}; }
};

// A copy hands its gradient on as it is; the tape converts the dtype.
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
  static Grads gradient(const Backprop& b) { return {b.grad}; }
  static Meaning meaning() { return {Meaning::copy}; }
};

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const { return apply(Reshape{shape}, {*this}); }

Tensor Tensor::flatten(Index first, Index last) const {
  const Shape sizes = at_least_1d(shape());
  const int begin = core::wrap_axis("flatten", first, sizes);
  const int end = core::wrap_axis("flatten", last, sizes) + 1;
  check(begin < end, "flatten: the first axis, ", first, ", comes after the last, ", last, ", in shape ", sizes);
  Shape merged = sizes.sub(0, begin);
  merged.push_back(sizes.sub(begin, end).numel());
  for (const Index size : sizes.sub(end, sizes.size())) merged.push_back(size);
  return reshape(merged);
}

Tensor Tensor::unflatten(Index axis, const Shape& sizes) const {
  const int at = core::wrap_axis("unflatten", axis, shape());
  Shape parts = sizes;
  if (Index* unknown = std::find(parts.begin(), parts.end(), -1); unknown != parts.end()) {
    *unknown = 1;
    *unknown = shape()[at] / std::max<Index>(parts.numel("unflatten"), 1);
  }
  check(!parts.empty() && parts.numel("unflatten") == shape()[at], "unflatten: sizes ", sizes, " do not fill axis ",
        axis, " of shape ", shape());
  Shape result = shape().without(at);
  for (int i = 0; i < parts.size(); ++i) result = result.with(at + i, parts[i]);
  return reshape(result);
}

Tensor Tensor::squeeze(std::optional<Index> axis) const {
  const int only = axis ? core::wrap_axis("squeeze", *axis, at_least_1d(shape())) : -1;
  Shape kept;
  for (int a = 0; a < dim(); ++a) {
    if (shape()[a] != 1 || (axis && a != only)) kept.push_back(shape()[a]);
  }
  return reshape(kept);
}

Tensor Tensor::unsqueeze(Index axis) const {
  check(axis >= -dim() - 1 && axis <= dim(), "unsqueeze: axis ", axis, " is out of range for shape ", shape());
  return reshape(shape().with(static_cast<int>(axis < 0 ? axis + dim() + 1 : axis), 1));
}

Tensor Tensor::permute(const Shape& axes) const { return apply(Permute{axes}, {*this}); }

Tensor Tensor::transpose(Index first, Index second) const {
  if (dim() == 0) return unsqueeze(0).transpose(first, second).squeeze();
  return apply(Transpose{first, second}, {*this});
}

Tensor Tensor::slice(Index axis, Index start, Index stop, Index step) const {
  return apply(Slice{{axis, start, stop, step}}, {*this});
}

Tensor Tensor::expand(const Shape& shape) const { return apply(Expand{shape}, {*this}); }

Tensor Tensor::select(Index axis, Index position) const {
  const Index length = shape()[core::wrap_axis("select", axis, shape())];
  check(position >= -length && position < length, "select: position ", position, " is outside axis ", axis,
        " of shape ", shape());
  return slice(axis, position, position == -1 ? length : position + 1).squeeze(axis);
}

Tensor Tensor::contiguous() const {
  return is_contiguous() ? *this : apply(Copy{"contiguous", dtype(), core::order_of(Layout::planar, dim())}, {*this});
}

Tensor Tensor::channels_last() const {
  return is_channels_last()
             ? *this
             : apply(Copy{"channels_last", dtype(), core::order_of(Layout::channels_last, dim())}, {*this});
}

Tensor Tensor::to(DType dtype) const {
  return dtype == this->dtype() ? *this : apply(Copy{"to", dtype, outline().memory_order()}, {*this});
}

Tensor Tensor::clone() const { return copy_in_order(*this, outline().memory_order()); }

Tensor copy_in_order(const Tensor& x, const Shape& order) { return apply(Copy{"clone", x.dtype(), order}, {x}); }

}  // namespace tarn
