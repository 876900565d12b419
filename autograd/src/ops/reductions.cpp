#include <tarn/autograd/math.hpp>
#include <tarn/core/reduce.hpp>

#include "op.hpp"

namespace tarn {
namespace {

// The checked axes of a reduction, and the shapes that go with them.
struct Reduced {
  Reduced(std::string_view op, const Shape& input, const Axes& wanted, bool keepdim) : kept(input) {
    for (const Index given : wanted.list) {
      const int axis = core::wrap_axis(op, given, input);
      check(std::find(axes.begin(), axes.end(), axis) == axes.end(), op, ": axes ", wanted.list, " name axis ", axis,
            " twice");
      axes.push_back(axis);
    }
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

Tensor Tensor::argmax(std::optional<Index> axis, bool keepdim) const {
  const OpTimer timer("argmax");
  const Reduced reduced("argmax", shape(), axis ? Axes(*axis) : Axes(), keepdim);
  const Array at =
      axis ? core::argmax(array(), static_cast<int>(reduced.axes[0])) : core::argmax(array().reshape({numel()}), 0);
  return Tensor(at.reshape(reduced.result));
}

}  // namespace tarn
