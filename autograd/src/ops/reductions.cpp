#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/reduce.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

// The checked axes of a reduction, and the shapes that go with them.
struct Reduced {
  Reduced(std::string_view op, const Shape& input, const Axes& wanted, bool keepdim) : kept(input) {
    for (const Index given : wanted.list) {
      const int axis = core::wrap_axis(op, given, at_least_1d(input));
      check(std::find(axes.begin(), axes.end(), axis) == axes.end(), op, ": axes ", wanted.list, " name axis ", axis,
            " twice");
      axes.push_back(axis);
    }
    if (input.empty()) axes = {};
    for (int axis = 0; axis < input.size(); ++axis) {
      if (wanted.list.empty()) axes.push_back(axis);
      const bool goes = std::find(axes.begin(), axes.end(), axis) != axes.end();
      if (goes) count *= std::exchange(kept[axis], 1);
      if (!goes || keepdim) result.push_back(kept[axis]);
    }
  }

  Shape axes, kept, result;
  Index count = 1;  // Elements that go into each result.
};

struct Sum {
  static constexpr const char* name = "sum";
  Reduced reduced;
  Value value(const Inputs& in) const {
    return core::reduce(core::Reduce::sum, in[0], reduced.axes).reshape(reduced.result);
  }
  Grads gradient(const Backprop& b) const { return {b.grad.reshape(reduced.kept).expand(b.shape(0))}; }
};

struct Amax {
  static constexpr const char* name = "amax";
  Reduced reduced;
  Value value(const Inputs& in) const {
    return core::reduce(core::Reduce::max, in[0], reduced.axes).reshape(reduced.result);
  }
  static Reads reads(const Inputs&) { return {{true}, true}; }
  Grads gradient(const Backprop& b) const {
    const Tensor winners = b.input(0) == b.output().reshape(reduced.kept);
    return {b.grad.reshape(reduced.kept) / winners.sum(reduced.axes, true) * winners};
  }
};

}  // namespace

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

Tensor Tensor::mean(const Axes& axes, bool keepdim) const {
  core::check_floating("mean", dtype());
  const Index count = Reduced("mean", shape(), axes, keepdim).count;
  return sum(axes, keepdim) / count;
}

Tensor centred(const Tensor& x, const Axes& axes) {
  Tensor first = x.detach();
  for (const Index axis : Reduced("mean", x.shape(), axes, true).axes) first = first.slice(axis, 0, 1);
  const Tensor near_zero = x - first;
  return near_zero - near_zero.mean(axes, true);
}

Tensor Tensor::var(const Axes& axes, const VarianceOptions& options) const {
  core::check_floating("var", dtype());
  const Index count = Reduced("var", shape(), axes, options.keepdim).count;
  const Tensor deviations = centred(*this, axes);
  return (deviations * deviations).sum(axes, options.keepdim) /
         std::max(static_cast<double>(count) - static_cast<double>(options.correction), 0.0);
}

Tensor Tensor::amax(const Axes& axes, bool keepdim) const {
  return apply(Amax{{"amax", shape(), axes, keepdim}}, {*this});
}

ValuesAndIndices Tensor::max(Index axis, bool keepdim) const {
  const Tensor indices = argmax(axis, true);
  const Tensor values = gather(*this, axis, indices);
  return keepdim ? ValuesAndIndices{values, indices} : ValuesAndIndices{values.squeeze(axis), indices.squeeze(axis)};
}

Tensor Tensor::argmax(std::optional<Index> axis, bool keepdim) const {
  const OpTimer timer("argmax");
  const Reduced reduced("argmax", shape(), axis ? Axes(*axis) : Axes(), keepdim);
  check(reduced.count > 0, "argmax: what is reduced of shape ", shape(), " is empty");
  const Tensor at = axis && dim() > 0 ? top_positions(*this, 1, static_cast<int>(reduced.axes[0]), true)
                                      : top_positions(detach().flatten(), 1, 0, true);
  return at.reshape(reduced.result);
}

}  // namespace tarn
