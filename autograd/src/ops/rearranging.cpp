// Ops that copy elements to other places.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/resize.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

using core::Taps;

struct Resample {
  const char* name;
  core::Resampling passes;
  Value value(const Inputs& in) const { return passes.run(in[0]); }
  Grads gradient(const Backprop& b) const { return {resample(name, b.grad, passes.transposed())}; }
};

// Between deep (N, C * r * r, H, W) and wide (N, C, H * r, W * r). The two ways are each other's gradient.
struct Shuffle {
  const char* name;
  Index r;
  bool widens;

  Value value(const Inputs& in) const {
    const Shape& from = in[0].shape();
    const Shape to = widens ? Shape{from[0], from[1] / r / r, from[2] * r, from[3] * r}
                            : Shape{from[0], from[1] * r * r, from[2] / r, from[3] / r};
    const Array y = Array::empty(to, in[0].dtype(), in[0].nearest_layout());
    const Array& deep = widens ? in[0] : y;
    const Array& wide = widens ? y : in[0];
    const Shape blocks{from[0], wide.size(1), deep.size(2), r, deep.size(3), r};
    const Shape &d = deep.strides(), &w = wide.strides();
    const Array deep_blocks = deep.strided(blocks, {d[0], d[1] * r * r, d[2], d[1] * r, d[3], d[1]});
    const Array wide_blocks = wide.strided(blocks, {w[0], w[1], w[2] * r, w[2], w[3] * r, w[3]});
    widens ? wide_blocks.copy_from(deep_blocks) : deep_blocks.copy_from(wide_blocks);
    return y;
  }
  Grads gradient(const Backprop& b) const { return {apply(Shuffle{name, r, !widens}, {b.grad})}; }
};

Tensor shuffle(const char* op, const Tensor& x, Index r, bool widens) {
  check(x.dim() >= 3 && r > 0, op, ": needs an input (..., C, H, W) and a positive factor, got ", x.shape(), " and ",
        r);
  Shape{r, r, std::max<Index>(x.size(-3), 1), std::max({x.size(-2), x.size(-1)})}.numel(op);
  check(widens ? x.size(-3) % (r * r) == 0 : x.size(-2) % r == 0 && x.size(-1) % r == 0, op,
        widens ? ": the channels of " : ": the height and width of ", x.shape(), " must be multiples of ",
        widens ? r * r : r);
  if (x.dim() == 3) return shuffle(op, x.unsqueeze(0), r, widens).squeeze(0);
  if (x.dim() > 4) return shuffle(op, x.flatten(0, -4), r, widens).unflatten(0, x.shape().sub(0, x.dim() - 3));
  return apply(Shuffle{op, r, widens}, {x});
}

}  // namespace

Tensor resample(const char* op, const Tensor& x, core::Resampling passes) {
  return apply(Resample{op, std::move(passes)}, {x});
}

Tensor flip(const Tensor& x, const Axes& axes) {
  core::Resampling passes(x.array());
  for (const Index axis : distinct_axes("flip", axes.list, x.shape())) {
    const Index length = x.size(axis);
    passes.add(static_cast<int>(axis), Taps::copying(length, length, [&](Index i) { return length - 1 - i; }));
  }
  return resample("flip", x, std::move(passes));
}

Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes) {
  check(shifts.list.size() == std::max(axes.list.size(), 1),
        "roll: needs a shift for each axis, or one and no axes; got ", shifts.list, " and ", axes.list);
  if (axes.list.empty()) return roll(x.flatten(), shifts, 0).reshape(x.shape());
  core::Resampling passes(x.array());
  for (int i = 0; i < axes.list.size(); ++i) {
    const int axis = core::wrap_axis("roll", axes.list[i], x.shape());
    const Index length = x.size(axis);
    passes.add(axis, Taps::copying(length, length,
                                   [&](Index to) { return (to + length - shifts.list[i] % length) % length; }));
  }
  return resample("roll", x, std::move(passes));
}

Tensor Tensor::repeat(const Shape& counts) const {
  check(counts.size() >= dim(), "repeat: needs a count for each axis of shape ", shape(), ", got ", counts);
  if (counts.size() > dim()) return unsqueeze(0).repeat(counts);
  Shape{counts.numel("repeat"), numel()}.numel("repeat");
  core::Resampling passes(array());
  for (int axis = dim() - 1; axis >= 0; --axis) {
    const Index length = size(axis);
    const Index repeated = Shape{length, counts[axis]}.numel("repeat");
    if (counts[axis] != 1) passes.add(axis, Taps::copying(length, repeated, [&](Index i) { return i % length; }));
  }
  return resample("repeat", *this, std::move(passes));
}

Tensor pixel_shuffle(const Tensor& x, Index upscale_factor) {
  return shuffle("pixel_shuffle", x, upscale_factor, true);
}

Tensor pixel_unshuffle(const Tensor& x, Index downscale_factor) {
  return shuffle("pixel_unshuffle", x, downscale_factor, false);
}

}  // namespace tarn
