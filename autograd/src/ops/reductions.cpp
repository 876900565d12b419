// Reductions that add up.
#include <tarn/autograd/create.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>

#include "reduced.hpp"

namespace tarn {
namespace {

struct Sum {
  static constexpr const char* name = "sum";
  Reduced reduced;
  Value value(const Inputs& in) const {
    Shape shape = reduced.result;
    if (samples(in[0].rank()) != Samples::mixed) shape[0] = in[0].shape()[0];
    return core::reduce(core::Reduce::sum, in[0], reduced.axes).reshape(shape);
  }
  Inferred infer(const Outlines& in) const { return reduced.outline(in[0], std::max(in[0].dtype(), int64)); }
  bool operator==(const Sum&) const = default;
  Samples samples(int rank) const {
    return rank == 0 || std::count(reduced.axes.begin(), reduced.axes.end(), 0) > 0 ? Samples::mixed
                                                                                    : Samples::first_input;
  }
  Grads gradient(const Backprop& b) const { return {b.grad.reshape(reduced.kept).expand(b.shape(0))}; }
  Meaning meaning() const { return {Meaning::sum, reduced.axes}; }
};

Tensor first_along(Tensor x, const Shape& axes) {
  for (const Index axis : axes) x = x.slice(axis, 0, 1);
  return x;
}

// The variance, or its root.
struct Variance {
  const char* name;
  Reduced reduced;
  double freedom;
  bool takes_root;

  // The extra is the mean.
  Value value(const Inputs& in) const {
    const DType dtype = in[0].dtype();
    Value result = in_own_dtype(Tensor(in[0]));
    if (dtype == float64 || result.output.numel() == 0) return result;
    // The squares may leave float32's range where the result does not.
    const Tensor y(result.output);
    if (y.max().item<double>() < HUGE_VAL && (!takes_root || y.min().item<double>() > 1e-15)) return result;
    result.output =
        where((y < HUGE_VAL) & (y > 1e-15), y, Tensor(in_own_dtype(Tensor(in[0].to(float64))).output.to(dtype)))
            .array();
    return result;
  }
  Value in_own_dtype(const Tensor& x) const {
    const auto total = [&](core::Binary op, const Tensor& centre) {
      return Tensor(core::map_sum(op, {x.array(), centre.array()}, x.dtype(), reduced.kept));
    };
    const Tensor first = x.numel() > 0 ? first_along(x, reduced.axes) : zeros({}, x.dtype());
    const Tensor mean = first + total(core::Binary::sub, first) / reduced.count;
    const Tensor variance = total(core::Binary::squared_error, mean) / freedom;
    return {(takes_root ? sqrt(variance) : variance).array(), mean.array()};
  }
  Inferred infer(const Outlines& in) const { return outline_like(in[0], reduced.kept, in[0].dtype()); }
  bool operator==(const Variance&) const = default;
  Reads reads(const Inputs&) const { return {{true}, takes_root}; }
  Grads gradient(const Backprop& b) const {
    Tensor grad = b.grad / freedom;
    if (takes_root) grad = where(b.output() == 0, 0, grad / (2 * where(b.output() == 0, 1, b.output())));
    if (grad_enabled()) return {2 * grad * centred(b.input(0), reduced.axes)};
    const core::Formula slope(core::Binary::squared_error, core::Formula::x_grad);
    return {binary_grad(slope, b.input(0), Tensor(b.extra()), grad, b.shape(0))};
  }
  Meaning meaning() const { return {Meaning::variance, reduced.axes, {freedom, takes_root ? 0.5 : 1}}; }
};

// The sums from the start and from the end are each other's gradient.
struct CumSum {
  static constexpr const char* name = "cumsum";
  int axis;
  bool from_end;
  Value value(const Inputs& in) const { return core::cumsum(in[0], axis, from_end); }
  static Inferred infer(const Outlines& in) {
    return outline_like(in[0], in[0].shape(), std::max(in[0].dtype(), int64));
  }
  Grads gradient(const Backprop& b) const { return {apply(CumSum{axis, !from_end}, {b.grad})}; }
  Meaning meaning() const { return {Meaning::cumsum, {axis, from_end}}; }
};

Tensor variance(const char* op, const Tensor& x, const Axes& axes, const VarianceOptions& options, bool takes_root) {
  core::check_floating(op, x.dtype());
  const Reduced reduced(op, x.shape(), axes, options.keepdim);
  const double freedom = static_cast<double>(reduced.count) - static_cast<double>(options.correction);
  return apply(Variance{op, reduced, std::max(freedom, 0.0), takes_root}, {x}).reshape(reduced.result);
}

}  // namespace

Shape distinct_axes(std::string_view op, const Shape& axes, const Shape& shape) {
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

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Shape axes;
  const int added = x.dim() - shape.size();
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return x.sum(axes, true).reshape(shape);
}

Tensor sum_of(std::string_view name, const core::Formula& row, const Tensor& x, const Tensor& y, const Axes& axes,
              bool keepdim) {
  const Reduced reduced(name, core::broadcast(name, x.shape(), y.shape()), axes, keepdim);
  return binary_op(static_cast<core::Binary>(row.row), x, y, row.a, reduced.kept).reshape(reduced.result);
}

Tensor Tensor::mean(const Axes& axes, bool keepdim) const {
  core::check_floating("mean", dtype());
  const Index count = Reduced("mean", shape(), axes, keepdim).count;
  return sum(axes, keepdim) / count;
}

Tensor centred(const Tensor& x, const Axes& axes) {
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
