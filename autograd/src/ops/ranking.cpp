// Ops that pick values by their order: extremes, medians and sorting.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/reduce.hpp>

namespace tarn {

using namespace ops;

namespace {

using core::Ranking;

constexpr Ranking first_maximum{.first = 0, .count = 1, .largest = true};
constexpr Ranking first_minimum{.first = 0, .count = 1, .largest = false, .nan_wins = true};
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
