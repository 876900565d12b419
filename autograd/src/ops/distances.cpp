#include <tarn/autograd/create.hpp>
#include <tarn/autograd/distances.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/core/gather.hpp>

#include <cmath>

namespace tarn {

using namespace ops;

namespace {

Tensor length(std::string_view op, const Tensor& x, double p, const Axes& axes, bool keepdim) {
  return distance(op, x, zeros({}, x.dtype()), p, axes, keepdim);
}

Tensor squared_distance(const Tensor& x, const Tensor& y) {
  return sum_of("cdist", core::Binary::squared_error, x, y, -1);
}

// |a|^2 + |b|^2 - 2ab is a matrix product. It cancels for rows that are near each other, so those are done again.
Tensor all_squared_distances(const Tensor& a, const Tensor& b) {
  const Tensor origin = zeros({}, a.dtype());
  const Tensor centre = a.detach().flatten(0, -2).mean(0);  // Measured from here, few rows count as near.
  const Tensor from = a - centre;
  const Tensor to = b - centre;
  const Tensor lengths = squared_distance(from, origin).unsqueeze(-1) + squared_distance(to, origin).unsqueeze(-2);
  Tensor squares = lengths + matmul(-2 * from, to.transpose(-1, -2));
  const Tensor near = ~(squares.detach() > lengths.detach() / 64);
  const Tensor pairs(core::true_positions(near.array()));
  if (pairs.numel() == 0) return squares;
  if (pairs.numel() * a.size(-1) > 4 * (squares.numel() + a.numel() + b.numel()) ||
      !isfinite(lengths).all().item<bool>())
    return squared_distance(a.unsqueeze(-2), b.unsqueeze(-3));
  const auto rows = [&](const Tensor& x, Index spread_along) {
    const Shape list = x.shape().without(-1);
    const Tensor numbers = arange(list.numel()).reshape(list).unsqueeze(spread_along);
    return index_select(x.flatten(0, -2), 0, masked_select(numbers, near));
  };
  const Tensor exact = squared_distance(rows(a, -1), rows(b, -2));
  return scatter_add(masked_fill(squares, near, 0).flatten(), 0, pairs, exact).reshape(squares.shape());
}

}  // namespace

Tensor ops::distance(std::string_view op, const Tensor& x, const Tensor& y, double p, const Axes& axes, bool keepdim) {
  core::check_floating(op, x.dtype());
  check(!std::isnan(p), op, ": the order of the norm must be a number, got ", p);
  const Reduced reduced(op, core::broadcast(op, x.shape(), y.shape()), axes, keepdim);
  if (p == 0) return sum_of(op, core::Binary::count_unequal, x, y, axes, keepdim);
  if (std::isinf(p)) {
    check(reduced.count > 0, op, ": what is reduced of shape ", x.shape(), " is empty");
    return p > 0 ? abs(x - y).amax(axes, keepdim) : abs(x - y).amin(axes, keepdim);
  }
  const core::Formula power(p == 2 ? core::Binary::squared_error : core::Binary::powered_error, core::Formula::value,
                            p);
  Tensor total = sum_of(op, power, x, y, axes, keepdim);
  return p == 1 ? total : unary_op(core::Unary::root, total, p);
}

Tensor vector_norm(const Tensor& x, double ord, const Axes& axes, bool keepdim) {
  const OpTimer timer("vector_norm");
  return length("vector_norm", x, ord, axes, keepdim);
}

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  const OpTimer timer("normalize");
  return x / clamp_min(length("normalize", x, options.p, options.dim, true), options.eps);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, Index axis, double eps) {
  const char* op = "cosine_similarity";
  const OpTimer timer(op);
  check_same_dtype(op, a, "other", b);
  check(eps >= 0, op, ": eps must not be negative, got ", eps);
  const Shape shape = core::broadcast(op, a.shape(), b.shape());
  const auto size = [&](const Tensor& x) { return clamp_min(length(op, x.expand(shape), 2, axis, false), eps); };
  const Tensor sizes = size(a) * size(b);
  return sum_of(op, core::Binary::mul, a, b, axis) / sizes;
}

Tensor cdist(const Tensor& a, const Tensor& b, double p) {
  const char* op = "cdist";
  const OpTimer timer(op);
  core::check_floating(op, a.dtype());
  check_same_dtype(op, a, "other", b);
  check(a.dim() >= 2 && b.dim() >= 2 && a.size(-1) == b.size(-1), op,
        ": needs shapes (..., P, M) and (..., R, M), got ", a.shape(), " and ", b.shape());
  check(p >= 0, op, ": p must not be negative, got ", p);
  core::broadcast(op, a.shape().sub(0, a.dim() - 2), b.shape().sub(0, b.dim() - 2));
  constexpr Index few_rows = 8;
  if (p == 2 && std::min({a.size(-2), b.size(-2)}) > few_rows && a.size(-1) > 0)
    return unary_op(core::Unary::root, all_squared_distances(a, b), 2);
  return distance(op, a.unsqueeze(-2), b.unsqueeze(-3), p, -1);
}

}  // namespace tarn
