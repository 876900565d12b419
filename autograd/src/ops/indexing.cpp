#include <tarn/autograd/indexing.hpp>

#include "op.hpp"

namespace tarn {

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

}  // namespace tarn
