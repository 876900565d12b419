// Operators that pick elements by their positions, or put them there.
#include <tarn/autograd/pooler.hpp>
#include <tarn/autograd/resize.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

Tensor from_the_start(const Tensor& indices, Index length) { return where(indices < 0, indices + length, indices); }

Kernel gather_slices(Settings& settings) {
  return [axis = settings.integer("axis", 0)](const Args& in) {
    const int at = axis_of(in[0], axis);
    in.check_room({in[0].shape().without(at).numel(), in[1].numel()});
    const Tensor picked = index_select(in[0], at, from_the_start(in[1], in[0].size(at)).flatten());
    return in[1].dim() == 0 ? picked.squeeze(at) : picked.unflatten(at, in[1].shape());
  };
}

Kernel gather_elements(Settings& settings) {
  return [axis = settings.integer("axis", 0)](const Args& in) {
    return gather(in[0], axis, from_the_start(in[1], in[0].size(axis)));
  };
}

// Lines (N, 1, count) of values at their indices in lines of zeros. Unpooling lets the last of equal indices win.
Tensor placed_last(const Tensor& values, const Tensor& indices, Index length) {
  return Unpooler("scatter", 1, 1, {})(values, indices, {length});
}

Kernel scatter_elements(Settings& settings) {
  return [axis = settings.integer("axis", 0),
          adds = settings.choice("reduction", {"none", "add"}) == "add"](const Args& in) {
    const Tensor x = in[0];
    const Tensor indices = from_the_start(in[1], x.size(axis));
    if (adds) return scatter_add(x, axis, indices, in[2]);
    const Tensor count = scatter_add(zeros(x.shape(), int64), axis, indices, ones(indices.shape(), int64));
    const auto as_lines = [&](const Tensor& t) { return t.transpose(axis, -1).reshape({-1, 1, t.size(axis)}); };
    const Shape turned = indices.transpose(axis, -1).shape().without(-1).with(x.dim() - 1, x.size(axis));
    const Tensor lines = placed_last(as_lines(in[2].to(std::max(x.dtype(), uint8))), as_lines(indices), x.size(axis));
    const Tensor placed = lines.reshape(turned).transpose(axis, -1);
    std::vector<Index> margins;
    for (int a = x.dim() - 1; a >= 0; --a) margins.insert(margins.end(), {0, x.size(a) - placed.size(a)});
    return where(count > 0, pad(placed, margins).to(x.dtype()), x);
  };
}

// Each tuple along the last axis of `indices` as one row-major position among `sizes`.
Tensor flat_positions(const Tensor& indices, const Shape& sizes) {
  Tensor flat = zeros(indices.shape().without(-1), int64);
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const Tensor wanted = from_the_start(indices.select(-1, axis), sizes[axis]).flatten();
    const Tensor within_bounds = index_select(arange(sizes[axis], int64), 0, wanted);  // It throws for others.
    flat = flat * sizes[axis] + within_bounds.reshape(flat.shape());
  }
  return flat;
}

// The axes of x that tuples of indices pick from end before this one.
int end_of_picked(const Tensor& x, const Tensor& indices, int first) {
  check(indices.dim() > first && first + indices.size(-1) <= x.dim() &&
            indices.shape().sub(0, first) == x.shape().sub(0, first),
        "the indices ", indices.shape(), " do not fit the data ", x.shape());
  return first + static_cast<int>(indices.size(-1));
}

Tensor as_rows(const Tensor& x, int first_of_a_row) {
  return x.reshape({x.shape().sub(0, first_of_a_row).numel(), x.shape().sub(first_of_a_row, x.dim()).numel()});
}

Kernel gather_tuples(Settings& settings) {
  return [batch_axes = static_cast<int>(settings.within("batch_dims", 0, 0, max_rank))](const Args& in) {
    const Tensor x = in[0];
    const int end = end_of_picked(x, in[1], batch_axes);
    Shape shape = in[1].shape().without(-1);
    for (int axis = end; axis < x.dim(); ++axis) shape.push_back(x.size(axis));
    in.check_room(shape);
    const Shape picked = x.shape().sub(batch_axes, end);
    const Tensor within_batch = as_rows(flat_positions(in[1], picked), batch_axes);
    const Tensor rows = within_batch + arange(within_batch.size(0), int64).unsqueeze(1) * picked.numel();
    return index_select(as_rows(x, end), 0, rows.flatten()).reshape(shape);
  };
}

// Each row of the result is picked from x or from the updates.
Kernel scatter_tuples(Settings& settings) {
  return [adds = settings.choice("reduction", {"none", "add"}) == "add"](const Args& in) {
    const int end = end_of_picked(in[0], in[1], 0);
    const Tensor targets = flat_positions(in[1], in[0].shape().sub(0, end)).flatten();
    const Tensor x = as_rows(in[0], end);
    const Tensor updates = in[2].reshape({targets.size(0), x.size(1)});
    if (updates.numel() == 0) return in[0];
    if (adds) return scatter_add(x, 0, targets.unsqueeze(1).expand(updates.shape()), updates).reshape(in[0].shape());
    const Tensor sources = (arange(targets.size(0), float64) + x.size(0)).reshape({1, 1, -1});
    const Tensor placed = placed_last(sources, targets.reshape({1, 1, -1}), x.size(0)).flatten().to(int64);
    const Tensor rows = where(placed > 0, placed, arange(x.size(0), int64));
    return index_select(cat({x, updates}), 0, rows).reshape(in[0].shape());
  };
}

Kernel nonzero(Settings&) {
  return [](const Args& in) {
    const Tensor is_set = in[0].dim() == 0 ? in[0].unsqueeze(0) != 0 : in[0] != 0;
    in.check_room({is_set.dim(), is_set.numel()});
    std::vector<Tensor> coordinates;
    coordinates.reserve(max_rank);
    for (int axis = 0; axis < is_set.dim(); ++axis)
      coordinates.push_back(masked_select(positions_along(is_set.shape(), axis), is_set));
    return stack(coordinates);
  };
}

Kernel one_hot_along(Settings& settings) {
  return [axis = settings.integer("axis", -1)](const Args& in) {
    const auto depth = in[1].item<Index>();
    const Tensor labels = from_the_start(in[0].to(int64), depth).unsqueeze(axis);
    Shape shape = labels.shape();
    shape[axis] = depth;
    in.check_room(shape);
    check(in[2].shape() == Shape{2}, "needs two values, got shape ", in[2].shape());
    return where(labels == positions_along(shape, axis_of(labels, axis)), in[2][1], in[2][0]);
  };
}

Kernel triangle(Settings& settings) {
  return [upper = settings.flag("upper", true)](const Args& in) {
    const Tensor x = in[0];
    const Tensor diagonals = positions_along(x.shape(), axis_of(x, -1)) - positions_along(x.shape(), axis_of(x, -2));
    const double edge = in.number(1, 0);
    return masked_fill(x, upper ? diagonals < edge : diagonals > edge, 0);
  };
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", {"xs", gather_slices}},
      {"GatherElements", {"xs", gather_elements}},
      {"ScatterElements", {"xsx", scatter_elements}},
      {"GatherND", {"xs", gather_tuples}},
      {"ScatterND", {"xsx", scatter_tuples}},
      {"NonZero", {"s", nonzero}},
      {"OneHot", {"sss", one_hot_along}},
      {"Trilu", {"x|s", triangle}},
  };
}

}  // namespace tarn::onnx
