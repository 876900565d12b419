// Tensor's members that rearrange or copy elements without changing them.
#include <tarn/autograd/ops/views.hpp>

namespace tarn {

using namespace ops;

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

Tensor Tensor::permute(const Shape& axes) const { return apply(Permute{"permute", axes}, {*this}); }

Tensor Tensor::transpose(Index first, Index second) const {
  if (dim() == 0) return unsqueeze(0).transpose(first, second).squeeze();
  Shape axes = core::order_of(Layout::planar, dim());
  std::swap(axes[core::wrap_axis("transpose", first, shape())], axes[core::wrap_axis("transpose", second, shape())]);
  return apply(Permute{"transpose", axes}, {*this});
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

Tensor Tensor::detach() const {
  if (!is_pending()) return Tensor(array());
  const NoGrad no_grad;
  return apply(Detach(), {*this});
}

Tensor ops::copy_in_order(const Tensor& x, const Shape& order) { return apply(Copy{"clone", x.dtype(), order}, {x}); }

}  // namespace tarn
