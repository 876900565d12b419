#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/gather.hpp>

#include "shared.hpp"

namespace tarn {

namespace {

void check_positions(std::string_view op, const Tensor& index, const Shape& shape, int axis) {
  check(index.dtype() == int64, op, ": indices must be int64, got ", index.dtype());
  for (const Index i : index.to_vector<Index>()) {
    check(i >= 0 && i < shape[axis], op, ": index ", i, " is outside axis ", axis, " of shape ", shape);
  }
}

Tensor take(const char* op, const Tensor& x, int axis, const Tensor& index);

// Zeros, plus each value at its position. It and Gather are each other's gradient.
struct ScatterAdd {
  static constexpr const char* name = "scatter_add";
  int axis;
  Shape whole;

  Value value(const Inputs& in) const {
    const Array total = Array::full(whole, 0, in[0].dtype(), in[0].nearest_layout());
    core::scatter_add(total, axis, in[1], in[0]);
    return total;
  }
  static Reads reads(const Inputs&) { return {{false, true}}; }
  Grads gradient(const Backprop& b) const { return {take("gather", b.grad, axis, b.input(1))}; }
};

struct Gather {
  const char* name;
  int axis;

  Value value(const Inputs& in) const { return core::gather(in[0], axis, in[1]); }
  static Reads reads(const Inputs&) { return {{false, true}}; }
  Grads gradient(const Backprop& b) const { return {apply(ScatterAdd{axis, b.shape(0)}, {b.grad, b.input(1)})}; }
  void add_gradient(const Backprop& b, const Array& total) const {
    core::scatter_add(total, axis, b.input(1).array(), b.grad.array());
  }
};

struct TopPositions {
  static constexpr const char* name = "topk";
  Index k;
  int axis;
  bool largest;
  Value value(const Inputs& in) const { return core::top_positions(in[0], k, axis, largest); }
};

// Input i goes from bounds[i] to bounds[i + 1] along the axis.
struct Cat {
  static constexpr const char* name = "cat";
  int axis;
  std::vector<Index> bounds;
  DType dtype;

  Value value(const Inputs& in) const {
    Shape shape = in[0].shape();
    shape[axis] = bounds.back();
    const Array joined = Array::empty(shape, dtype, in[0].nearest_layout());
    for (std::size_t i = 0; i + 1 < bounds.size(); ++i) joined.slice(axis, bounds[i], bounds[i + 1]).copy_from(in[i]);
    return joined;
  }
  Grads gradient(const Backprop& b) const {
    Grads grads;
    for (std::size_t i = 0; i + 1 < bounds.size(); ++i)
      grads.push_back(b.for_input(i, [&] { return b.grad.slice(axis, bounds[i], bounds[i + 1]); }));
    return grads;
  }
};

Tensor take(const char* op, const Tensor& x, int axis, const Tensor& index) {
  return apply(Gather{op, axis}, {x, index});
}

Tensor take_slices(const char* op, const Tensor& x, Index axis, const Tensor& index) {
  const int along = core::wrap_axis(op, axis, x.shape());
  check_positions(op, index, x.shape(), along);
  Shape shape = x.shape();
  shape[along] = index.numel();
  return take(op, x, along, index.reshape(Shape::filled(x.dim() - 1, 1).with(along, index.numel())).expand(shape));
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, Index axis) {
  check(!tensors.empty(), "cat: needs at least one tensor");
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
  return apply(OpFrom(Cat{along, std::move(bounds), dtype}), Inputs{tensors});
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

Tensor top_positions(const Tensor& x, Index k, int axis, bool largest) {
  return apply(TopPositions{k, axis, largest}, {x});
}

ValuesAndIndices topk(const Tensor& x, Index k, Index axis, bool largest) {
  if (x.dim() == 0 && k == 1) {
    const auto [values, indices] = topk(x.flatten(), k, axis, largest);
    return {values.squeeze(), indices.squeeze()};
  }
  const int along = core::wrap_axis("topk", axis, x.shape());
  check(k >= 0 && k <= x.size(along), "topk: k must be from 0 to the size of axis ", axis, " of shape ", x.shape(),
        ", got ", k);
  const Tensor indices = top_positions(x, k, along, largest);
  return {take("topk", x, along, indices), indices};
}

}  // namespace tarn
