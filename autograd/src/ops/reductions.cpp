#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/gather.hpp>
#include <tarn/core/reduce.hpp>

#include "op.hpp"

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

}  // namespace

Tensor Tensor::sum(const Axes& axes, bool keepdim) const {
  const OpTimer timer("sum");
  const Reduced reduced("sum", shape(), axes, keepdim);
  const Tensor total(core::reduce(core::Reduce::sum, array(), reduced.axes).reshape(reduced.result));
  return record("sum", {*this}, total, {}, [kept = reduced.kept, whole = shape()](const Tensor& grad) {
    return Grads{grad.reshape(kept).expand(whole)};
  });
}

Tensor Tensor::mean(const Axes& axes, bool keepdim) const {
  core::check_floating("mean", dtype());
  const Index count = Reduced("mean", shape(), axes, keepdim).count;
  return sum(axes, keepdim) / count;
}

Tensor centred(const Tensor& x, const Axes& axes) {
  Array first = x.array();
  for (const Index axis : Reduced("mean", x.shape(), axes, true).axes) first = first.slice(axis, 0, 1);
  const Tensor near_zero = x - Tensor(first);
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
  const OpTimer timer("amax");
  const Reduced reduced("amax", shape(), axes, keepdim);
  const Tensor peaks(core::reduce(core::Reduce::max, array(), reduced.axes));
  return record("amax", {*this}, peaks.reshape(reduced.result), [x = *this, peaks, axes](const Tensor& grad) {
    const Tensor winners = x == peaks;
    return Grads{grad.reshape(peaks.shape()) / winners.sum(axes, true) * winners};
  });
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
  const Array at = axis && dim() > 0 ? core::top_positions(array(), 1, static_cast<int>(reduced.axes[0]), true)
                                     : core::top_positions(array().reshape({numel()}), 1, 0, true);
  return Tensor(at.reshape(reduced.result));
}

}  // namespace tarn
