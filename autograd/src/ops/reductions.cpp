// Reductions that add up.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>

namespace tarn {

using namespace ops;

namespace {

Tensor variance(const char* op, const Tensor& x, const Axes& axes, const VarianceOptions& options, bool takes_root) {
  core::check_floating(op, x.dtype());
  const Reduced reduced(op, x.shape(), axes, options.keepdim);
  const double freedom = static_cast<double>(reduced.count) - static_cast<double>(options.correction);
  return apply(Variance{op, reduced, std::max(freedom, 0.0), takes_root}, {x}).reshape(reduced.result);
}

}  // namespace

Shape ops::distinct_axes(std::string_view op, const Shape& axes, const Shape& shape) {
  Shape found;
  for (const Index given : axes) {
    const int axis = core::wrap_axis(op, given, at_least_1d(shape));
    check(std::find(found.begin(), found.end(), axis) == found.end(), op, ": axes ", axes, " name axis ", axis,
          " twice");
    found.push_back(axis);
  }
  return shape.empty() ? Shape() : found;
}

Reduced::Reduced(std::string_view op, const Shape& input, const Axes& wanted, bool keepdim)
    : axes(distinct_axes(op, wanted.list, input)), kept(input) {
  for (int axis = 0; axis < input.size(); ++axis) {
    if (wanted.list.empty()) axes.push_back(axis);
    const bool goes = std::find(axes.begin(), axes.end(), axis) != axes.end();
    if (goes) count *= std::exchange(kept[axis], 1);
    if (!goes || keepdim) result.push_back(kept[axis]);
  }
}

Tensor Tensor::sum(const Axes& axes, bool keepdim) const {
  return apply(Sum{{"sum", shape(), axes, keepdim}}, {*this});
}

Tensor ops::sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Shape axes;
  const int added = x.dim() - shape.size();
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return x.sum(axes, true).reshape(shape);
}

Tensor ops::sum_of(std::string_view name, const core::Formula& row, const Tensor& x, const Tensor& y, const Axes& axes,
                   bool keepdim) {
  const Reduced reduced(name, core::broadcast(name, x.shape(), y.shape()), axes, keepdim);
  return binary_op(static_cast<core::Binary>(row.row), x, y, row.a, reduced.kept).reshape(reduced.result);
}

Tensor Tensor::mean(const Axes& axes, bool keepdim) const {
  core::check_floating("mean", dtype());
  const Index count = Reduced("mean", shape(), axes, keepdim).count;
  return sum(axes, keepdim) / count;
}

Tensor ops::centred(const Tensor& x, const Axes& axes) {
  const Tensor near_zero = x - first_along(x.detach(), Reduced("mean", x.shape(), axes, true).axes);
  return near_zero - near_zero.mean(axes, true);
}

Tensor Tensor::var(const Axes& axes, const VarianceOptions& options) const {
  return variance("var", *this, axes, options, false);
}

Tensor Tensor::std(const Axes& axes, const VarianceOptions& options) const {
  return variance("std", *this, axes, options, true);
}

Tensor Tensor::logsumexp(const Axes& axes, bool keepdim) const {
  const OpTimer timer("logsumexp");
  const Shape result = Reduced("logsumexp", shape(), axes, keepdim).result;
  if (numel() == 0) return log(exp(*this).sum(axes, keepdim));
  const Tensor x = to(std::max(dtype(), float32));
  const Tensor top = x.detach().amax(axes, true);
  const Tensor shift = where(isfinite(top), top, 0);
  return (log(sum_of("logsumexp", core::Binary::exp_of_difference, x, shift, axes, true)) + shift).reshape(result);
}

Tensor cumsum(const Tensor& x, Index axis) {
  if (x.dim() == 0) return cumsum(x.flatten(), axis).squeeze();
  return apply(CumSum{core::wrap_axis("cumsum", axis, x.shape()), false}, {x});
}

}  // namespace tarn
