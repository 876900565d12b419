// Tensor's members that rearrange or copy elements without changing them.
#include <tarn/core/elementwise.hpp>
#include <tarn/core/reduce.hpp>

#include "op.hpp"

namespace tarn {
namespace {

// A copy hands its gradient on as it is; the tape converts the dtype.
template <class Make>
Tensor copy_op(std::string_view name, const Tensor& x, Make make) {
  const OpTimer timer(name);
  return record(name, {x}, Tensor(make()), {}, [](const Tensor& grad) { return Grads{grad}; });
}

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const {
  const OpTimer timer("reshape");
  return record("reshape", {*this}, Tensor(array().reshape(shape)), {},
                [old = this->shape()](const Tensor& grad) { return Grads{grad.reshape(old)}; });
}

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

Tensor Tensor::permute(const Shape& axes) const {
  return record("permute", {*this}, Tensor(array().permute(axes)), {}, [axes](const Tensor& grad) {
    Shape inverse = axes;
    for (int i = 0; i < axes.size(); ++i) inverse[axes[i]] = i;
    return Grads{grad.permute(inverse)};
  });
}

Tensor Tensor::transpose(Index first, Index second) const {
  if (dim() == 0) return unsqueeze(0).transpose(first, second).squeeze();
  return record("transpose", {*this}, Tensor(array().transpose(first, second)), {},
                [=](const Tensor& grad) { return Grads{grad.transpose(first, second)}; });
}

Tensor Tensor::slice(Index axis, Index start, Index stop, Index step) const {
  return record_part("slice", *this, array().slice(axis, start, stop, step), {},
                     [=](const Tensor& grad, const Array& total) {
                       core::binary_in_place(core::Binary::add, total.slice(axis, start, stop, step), grad.array());
                     });
}

Tensor Tensor::expand(const Shape& shape) const {
  return record("expand", {*this}, Tensor(array().expand(shape)), {},
                [old = this->shape()](const Tensor& grad) { return Grads{Tensor(core::sum_to(grad.array(), old))}; });
}

Tensor Tensor::select(Index axis, Index position) const {
  const Index length = shape()[core::wrap_axis("select", axis, shape())];
  check(position >= -length && position < length, "select: position ", position, " is outside axis ", axis,
        " of shape ", shape());
  return slice(axis, position, position == -1 ? length : position + 1).squeeze(axis);
}

Tensor Tensor::contiguous() const {
  return is_contiguous() ? *this : copy_op("contiguous", *this, [&] { return array().contiguous(); });
}

Tensor Tensor::channels_last() const {
  return is_channels_last() ? *this
                            : copy_op("channels_last", *this, [&] { return array().in_layout(Layout::channels_last); });
}

Tensor Tensor::to(DType dtype) const {
  return dtype == this->dtype() ? *this : copy_op("to", *this, [&] { return array().to(dtype); });
}

Tensor Tensor::clone() const {
  return copy_op("clone", *this, [&] { return array().clone(); });
}

}  // namespace tarn
