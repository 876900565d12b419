// Ops that pick values by their order: extremes, medians and sorting.
#include <tarn/autograd/indexing.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/reduce.hpp>

#include "reduced.hpp"

namespace tarn {
namespace {

using core::Ranking;

constexpr Ranking first_maximum{.first = 0, .count = 1, .largest = true};
constexpr Ranking first_minimum{.first = 0, .count = 1, .largest = false, .nan_wins = true};
Ranking middle_of(Index count) { return {.first = (count - 1) / 2, .count = 1, .largest = false, .nan_wins = true}; }

struct Rank {
  const char* name;
  int axis;
  Ranking ranking;
  Value value(const Inputs& in) const { return core::rank(in[0], axis, ranking); }
  Inferred infer(const Outlines& in) const {
    Shape shape = in[0].shape();
    shape[axis] = ranking.count;
    return outline_like(in[0], shape, int64);
  }
  Meaning meaning() const { return {Meaning::rank, {axis, ranking.first, ranking.count, ranking.largest}}; }
};

ValuesAndIndices ranked(const char* op, const Tensor& x, Index axis, const Ranking& ranking) {
  if (x.dim() == 0) {
    const auto [values, indices] = ranked(op, x.flatten(), axis, ranking);
    return {values.squeeze(), indices.squeeze()};
  }
  const int along = core::wrap_axis(op, axis, x.shape());
  const Tensor indices = apply(Rank{op, along, ranking}, {x});
  return {take(op, x, along, indices), indices};
}

Index length_along(const char* op, const Tensor& x, Index axis) {
  const Shape sizes = at_least_1d(x.shape());
  return sizes[core::wrap_axis(op, axis, sizes)];
}

Reduced not_empty(const char* op, const Tensor& x, const Axes& axes, bool keepdim) {
  const Reduced reduced(op, x.shape(), axes, keepdim);
  check(reduced.count > 0, op, ": what is reduced of shape ", x.shape(), " is empty");
  return reduced;
}

// One value of each line, which alone gets the gradient.
ValuesAndIndices one_of_each(const char* op, const Tensor& x, Index axis, bool keepdim, const Ranking& ranking) {
  const Shape result = not_empty(op, x, axis, keepdim).result;
  const auto [values, indices] = ranked(op, x, axis, ranking);
  return {values.reshape(result), indices.reshape(result)};
}

Tensor position_of(const char* op, const Tensor& x, std::optional<Index> axis, bool keepdim, const Ranking& ranking) {
  const Reduced reduced = not_empty(op, x, axis ? Axes(*axis) : Axes(), keepdim);
  const bool by_line = axis && x.dim() > 0;
  const Rank rank{op, by_line ? static_cast<int>(reduced.axes[0]) : 0, ranking};
  return apply(rank, {by_line ? x : x.detach().flatten()}).reshape(reduced.result);
}

// A value that is picked from among the elements. All that are equal to it share its gradient.
struct SharedPick {
  const char* name;
  std::optional<core::Reduce> extreme;  // Without one, the median of all.
  Reduced reduced;

  Value value(const Inputs& in) const {
    if (extreme) return core::reduce(*extreme, in[0], reduced.axes).reshape(reduced.result);
    const Tensor all(in[0].permute(in[0].memory_order()).reshape({-1}));
    return ranked(name, all, 0, middle_of(reduced.count)).values.array().reshape({});
  }
  Inferred infer(const Outlines& in) const { return reduced.outline(in[0], in[0].dtype()); }
  bool operator==(const SharedPick&) const = default;
  static Reads reads(const Inputs&) { return {{true}, true}; }
  Grads gradient(const Backprop& b) const {
    const Tensor x = b.input(0).detach();
    const Tensor picked = b.output().detach().reshape(reduced.kept);
    const Tensor ties = binary_op(core::Binary::if_equal, x, picked, 0, reduced.kept);
    const Tensor share = b.grad.reshape(reduced.kept) / ties;
    return {binary_grad({core::Binary::if_equal, core::Formula::x_grad}, x, picked, share, x.shape())};
  }
  Meaning meaning() const {
    return {!extreme ? Meaning::median : extreme == core::Reduce::max ? Meaning::max : Meaning::min, reduced.axes};
  }
};

}  // namespace

Tensor Tensor::amax(const Axes& axes, bool keepdim) const {
  return apply(SharedPick{"amax", core::Reduce::max, {"amax", shape(), axes, keepdim}}, {*this});
}
Tensor Tensor::amin(const Axes& axes, bool keepdim) const {
  return apply(SharedPick{"amin", core::Reduce::min, {"amin", shape(), axes, keepdim}}, {*this});
}
Tensor Tensor::median() const {
  return apply(SharedPick{"median", {}, not_empty("median", *this, {}, false)}, {*this});
}

ValuesAndIndices Tensor::max(Index axis, bool keepdim) const {
  return one_of_each("max", *this, axis, keepdim, first_maximum);
}
ValuesAndIndices Tensor::min(Index axis, bool keepdim) const {
  return one_of_each("min", *this, axis, keepdim, first_minimum);
}
ValuesAndIndices Tensor::median(Index axis, bool keepdim) const {
  return one_of_each("median", *this, axis, keepdim, middle_of(length_along("median", *this, axis)));
}

Tensor Tensor::argmax(std::optional<Index> axis, bool keepdim) const {
  return position_of("argmax", *this, axis, keepdim, first_maximum);
}
Tensor Tensor::argmin(std::optional<Index> axis, bool keepdim) const {
  return position_of("argmin", *this, axis, keepdim, first_minimum);
}

// Where there are no elements there is no maximum, but the sum of 0 gives the shape.
Tensor Tensor::any(const Axes& axes, bool keepdim) const {
  const Reduced reduced("any", shape(), axes, keepdim);
  return reduced.count == 0 ? sum(axes, keepdim) != 0 : to(boolean).amax(axes, keepdim);
}
Tensor Tensor::all(const Axes& axes, bool keepdim) const {
  const Reduced reduced("all", shape(), axes, keepdim);
  return reduced.count == 0 ? sum(axes, keepdim) == 0 : to(boolean).amin(axes, keepdim);
}

ValuesAndIndices topk(const Tensor& x, Index k, Index axis, bool largest) {
  check(k >= 0 && k <= length_along("topk", x, axis), "topk: k must be from 0 to the size of axis ", axis, " of shape ",
        x.shape(), ", got ", k);
  return ranked("topk", x, axis, {.first = 0, .count = k, .largest = largest});
}

ValuesAndIndices sort(const Tensor& x, Index axis, bool descending) {
  return ranked("sort", x, axis, {.first = 0, .count = length_along("sort", x, axis), .largest = descending});
}

}  // namespace tarn
