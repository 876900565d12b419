#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/ops/indexing.hpp>
#include <tarn/core/gather.hpp>

#include "node.hpp"

namespace tarn {

using namespace ops;

namespace {

Tensor take_slices(const char* op, const Tensor& x, Index axis, const Tensor& index) {
  const int along = core::wrap_axis(op, axis, x.shape());
  apply(CheckPositions{op, x.shape(), along}, {index});
  const Index count = index.numel();
  Shape shape = x.shape();
  shape[along] = count;
  const Tensor list = index.contiguous();
  const Tensor spread = list.reshape(Shape::filled(x.dim() - 1, 1).with(along, count)).expand(shape);
  // Resampling would read all of x in these cases, however little is picked. And its table needs the positions.
  if (Node::is_pending(list) || !x.outline().is_dense() || (x.strides()[along] == 1 && 4 * count < x.size(along)))
    return take(op, x, along, spread);
  core::Resampling passes(x.outline());
  passes.add(along,
             core::Taps::copying(x.size(along), count, [at = list.array().data<Index>()](Index i) { return at[i]; }));
  return apply(GatherSlices{{op, along}, std::move(passes)}, {x, spread});
}

Tensor join(const std::vector<Tensor>& tensors, Index axis, const Shape& order) {
  const Shape& shape = tensors[0].shape();
  const int along = core::wrap_axis("cat", axis, shape);
  DType dtype = boolean;
  std::vector<Index> bounds{0};
  for (const Tensor& part : tensors) {
    check(part.dim() == shape.size() && part.shape().without(along) == shape.without(along), "cat: shapes ", shape,
          " and ", part.shape(), " may differ only along axis ", axis);
    dtype = std::max(dtype, part.dtype());
    bounds.push_back(bounds.back() + part.size(along));
  }
  return apply(Cat{along, std::move(bounds), dtype, order}, Inputs{tensors});
}

int checked_axis(const char* op, const Tensor& x, Index axis, const Tensor& index) {
  const int along = core::wrap_axis(op, axis, x.shape());
  bool fits = index.dim() == x.dim();
  for (int a = 0; a < x.dim(); ++a) fits = fits && (a == along || index.size(a) <= x.size(a));
  check(fits, op, ": the index ", index.shape(), " needs the rank of the input ", x.shape(),
        ", and may exceed it only along axis ", axis);
  apply(CheckPositions{op, x.shape(), along}, {index});
  return along;
}

}  // namespace

Tensor ops::take(const char* op, const Tensor& x, int axis, const Tensor& index) {
  return apply(Gather{op, axis}, {x, index});
}

Tensor cat(const std::vector<Tensor>& tensors, Index axis) {
  check(!tensors.empty(), "cat: needs at least one tensor");
  // The largest part gives the layout, since one with a single channel shows none.
  const auto smaller = [](const Tensor& a, const Tensor& b) { return a.numel() < b.numel(); };
  const Layout layout = std::max_element(tensors.begin(), tensors.end(), smaller)->outline().nearest_layout();
  return join(tensors, axis, core::order_of(layout, tensors[0].dim()));
}

Tensor stack(const std::vector<Tensor>& tensors, Index axis) {
  check(!tensors.empty(), "stack: needs at least one tensor");
  std::vector<Tensor> parts;
  for (const Tensor& part : tensors) {
    check(part.shape() == tensors[0].shape(), "stack: shapes must be equal, got ", tensors[0].shape(), " and ",
          part.shape());
    parts.push_back(part.unsqueeze(axis));
  }
  const bool is_planar = tensors[0].dim() < 4 || tensors[0].outline().nearest_layout() == Layout::planar;
  return is_planar ? cat(parts, axis) : join(parts, axis, parts[0].outline().memory_order());
}

std::vector<Tensor> split(const Tensor& x, const std::vector<Index>& sizes, Index axis) {
  const Index length = x.shape()[core::wrap_axis("split", axis, x.shape())];
  std::vector<Tensor> parts;
  Index start = 0;
  for (const Index size : sizes) {
    if (size < 0 || size > length - start) break;
    parts.push_back(x.slice(axis, start, start + size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != length)
    fail("split: sizes ", joined(sizes), " must not be negative, and must add up to axis ", axis, " of shape ",
         x.shape());
  return parts;
}

std::vector<Tensor> split(const Tensor& x, Index size, Index axis) {
  const Index length = x.shape()[core::wrap_axis("split", axis, x.shape())];
  check(size > 0, "split: the size must be positive, got ", size);
  std::vector<Index> sizes(static_cast<std::size_t>(length / size), size);
  if (length % size > 0 || length == 0) sizes.push_back(length % size);
  return split(x, sizes, axis);
}

std::vector<Tensor> split(const Tensor& x, std::initializer_list<Index> sizes, Index axis) {
  return split(x, std::vector(sizes), axis);
}

std::vector<Tensor> chunk(const Tensor& x, Index chunks, Index axis) {
  const Index length = x.shape()[core::wrap_axis("chunk", axis, x.shape())];
  check(chunks > 0, "chunk: the number of chunks must be positive, got ", chunks);
  if (length == 0) return split(x, zeros({chunks}, int64).to_vector<Index>(), axis);
  return split(x, core::ceil_div(length, chunks), axis);
}

Tensor gather(const Tensor& x, Index axis, const Tensor& index) {
  if (x.dim() <= 1 && index.dim() <= 1 && x.dim() * index.dim() == 0)
    return gather(x.flatten(), axis, index.flatten()).reshape(index.shape());
  return take("gather", x, checked_axis("gather", x, axis, index), index);
}

Tensor scatter_add(const Tensor& x, Index axis, const Tensor& index, const Tensor& source) {
  const char* op = "scatter_add";
  if (x.dim() <= 1 && index.dim() == 0 && source.dim() <= 1)
    return scatter_add(x.flatten(), axis, index.flatten(), source.flatten()).reshape(x.shape());
  check_same_dtype(op, x, "source", source);
  const int along = checked_axis(op, x, axis, index);
  Tensor used = source;
  for (int a = 0; a < index.dim(); ++a) {
    check(source.dim() == index.dim() && index.size(a) <= source.size(a), op, ": the source ", source.shape(),
          " must be at least as large as the index ", index.shape());
    if (index.size(a) < source.size(a)) used = used.slice(a, 0, index.size(a));
  }
  return apply(ScatterAdd{along, x.outline().memory_order()}, {used, index, x});
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const char* op = "masked_select";
  const OpTimer timer(op);
  check(mask.dtype() == boolean, op, ": the mask must be bool, got ", mask.dtype());
  const Shape shape = core::broadcast(op, x.shape(), mask.shape());
  return take(op, x.expand(shape).flatten(), 0, Tensor(core::true_positions(mask.array().expand(shape))));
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

}  // namespace tarn
