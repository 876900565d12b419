#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/gather.hpp>

#include "op.hpp"

namespace tarn {

namespace {

void check_positions(std::string_view op, const Tensor& index, const Shape& shape, int axis) {
  check(index.dtype() == int64, op, ": indices must be int64, got ", index.dtype());
  for (const Index i : index.to_vector<Index>()) {
    check(i >= 0 && i < shape[axis], op, ": index ", i, " is outside axis ", axis, " of shape ", shape);
  }
}

Tensor take(std::string_view op, const Tensor& x, int axis, const Tensor& index) {
  const OpTimer timer(op);
  return record_part(
      op, x, core::gather(x.array(), axis, index.array()), {index},
      [=](const Tensor& grad, const Array& total) { core::scatter_add(total, axis, index.array(), grad.array()); });
}

Tensor take_slices(std::string_view op, const Tensor& x, Index axis, const Tensor& index) {
  const int along = core::wrap_axis(op, axis, x.shape());
  check_positions(op, index, x.shape(), along);
  Shape shape = x.shape();
  shape[along] = index.numel();
  return take(op, x, along, index.reshape(Shape::filled(x.dim() - 1, 1).with(along, index.numel())).expand(shape));
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, Index axis) {
  const OpTimer timer("cat");
  check(!tensors.empty(), "cat: needs at least one tensor");
  Shape shape = tensors[0].shape();
  const int along = core::wrap_axis("cat", axis, shape);
  DType dtype = boolean;
  std::vector<Index> bounds{0};
  for (const Tensor& part : tensors) {
    check(part.dim() == shape.size() && part.shape().without(along) == shape.without(along), "cat: shapes ", shape,
          " and ", part.shape(), " may differ only along axis ", axis);
    dtype = std::max(dtype, part.dtype());
    bounds.push_back(bounds.back() + part.size(along));
  }
  shape[along] = bounds.back();
  const Array joined = Array::empty(shape, dtype, tensors[0].array().nearest_layout());
  for (std::size_t i = 0; i < tensors.size(); ++i)
    joined.slice(along, bounds[i], bounds[i + 1]).copy_from(tensors[i].array());
  return record("cat", tensors, Tensor(joined), {}, [=](const Tensor& grad) {
    Grads grads;
    for (std::size_t i = 1; i < bounds.size(); ++i) grads.push_back(grad.slice(along, bounds[i - 1], bounds[i]));
    return grads;
  });
}

Tensor stack(const std::vector<Tensor>& tensors, Index axis) {
  check(!tensors.empty(), "stack: needs at least one tensor");
  std::vector<Tensor> parts;
  for (const Tensor& part : tensors) {
    check(part.shape() == tensors[0].shape(), "stack: shapes must be equal, got ", tensors[0].shape(), " and ",
          part.shape());
    parts.push_back(part.unsqueeze(axis));
  }
  return cat(parts, axis);
}

Tensor gather(const Tensor& x, Index axis, const Tensor& index) {
  if (x.dim() <= 1 && index.dim() <= 1 && x.dim() * index.dim() == 0)
    return gather(x.flatten(), axis, index.flatten()).reshape(index.shape());
  const int along = core::wrap_axis("gather", axis, x.shape());
  bool fits = index.dim() == x.dim();
  for (int a = 0; a < x.dim(); ++a) fits = fits && (a == along || index.size(a) <= x.size(a));
  check(fits, "gather: the index ", index.shape(), " needs the rank of the input ", x.shape(),
        ", and may exceed it only along axis ", axis);
  check_positions("gather", index, x.shape(), along);
  return take("gather", x, along, index);
}

Tensor index_select(const Tensor& x, Index axis, const Tensor& index) {
  check(index.dim() <= 1, "index_select: the index must be a vector, got shape ", index.shape());
  if (x.dim() == 0 && index.numel() == 1) return index_select(x.flatten(), axis, index).squeeze();
  return take_slices("index_select", x, axis, index);
}

Tensor embedding(const Tensor& indices, const Tensor& weight) {
  check(weight.dim() == 2, "embedding: the weight must have shape (count, size), got ", weight.shape());
  return take_slices("embedding", weight, 0, indices).reshape(indices.shape().with(indices.dim(), weight.size(1)));
}

Tensor flip(const Tensor& x, const Axes& axes) {
  if (x.dim() == 0) return flip(x.flatten(), axes).squeeze();
  Tensor y = x;
  unsigned seen = 0;
  for (const Index axis : axes.list) {
    const unsigned bit = 1U << core::wrap_axis("flip", axis, x.shape());
    check((std::exchange(seen, seen | bit) & bit) == 0, "flip: axes ", axes.list, " name axis ", axis, " twice");
    y = take_slices("flip", y, axis, x.size(axis) - 1 - arange(x.size(axis)));
  }
  return axes.list.empty() ? x.clone() : y;
}

ValuesAndIndices topk(const Tensor& x, Index k, Index axis, bool largest) {
  if (x.dim() == 0 && k == 1) {
    const auto [values, indices] = topk(x.flatten(), k, axis, largest);
    return {values.squeeze(), indices.squeeze()};
  }
  const int along = core::wrap_axis("topk", axis, x.shape());
  check(k >= 0 && k <= x.size(along), "topk: k must be from 0 to the size of axis ", axis, " of shape ", x.shape(),
        ", got ", k);
  const Tensor indices(core::top_positions(x.array(), k, along, largest));
  return {take("topk", x, along, indices), indices};
}

}  // namespace tarn
