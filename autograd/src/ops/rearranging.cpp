// Ops that copy elements to other places.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/ops/indexing.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/core/gather.hpp>

namespace tarn {

using namespace ops;

namespace {

using core::Taps;

// Turns memory that is (any, rows, columns, inner) into (any, columns, rows, inner).
core::Resampling::Pass transposing(Index rows, Index columns, Index inner) {
  const Index count = rows * columns;
  return {Taps::copying(count, count, [&](Index i) { return i % rows * columns + i / rows; }), inner};
}

// From (N, C * r * r, H, W) to (N, C, H * r, W * r). The comments show the memory, with i and j for the two r.
core::Resampling shuffle_passes(const Shape& deep, Index r, Layout layout) {
  const Index channels = deep[1] / r / r;
  const Shape order = core::order_of(layout, 4);
  core::Resampling passes({deep, order}, {{deep[0], channels, deep[2] * r, deep[3] * r}, order});
  if (layout == Layout::planar) {
    passes.passes.push_back(transposing(r * r, deep[2], deep[3]));  // (N, C, H, i, j, W)
    passes.passes.push_back(transposing(r, deep[3], 1));            // (N, C, H, i, W, j)
  } else {
    passes.passes.push_back(transposing(channels, r * r, 1));        // (N, H, W, i, j, C)
    passes.passes.push_back(transposing(deep[3], r, r * channels));  // (N, H, i, W, j, C)
  }
  return passes;
}

Tensor shuffle(const char* op, const Tensor& x, Index r, bool widens) {
  check(x.dim() >= 3 && r > 0, op, ": needs an input (..., C, H, W) and a positive factor, got ", x.shape(), " and ",
        r);
  Shape{r, r, std::max<Index>(x.size(-3), 1), std::max({x.size(-2), x.size(-1)})}.numel(op);
  check(widens ? x.size(-3) % (r * r) == 0 : x.size(-2) % r == 0 && x.size(-1) % r == 0, op,
        widens ? ": the channels of " : ": the height and width of ", x.shape(), " must be multiples of ",
        widens ? r * r : r);
  if (x.dim() == 3) return shuffle(op, x.unsqueeze(0), r, widens).squeeze(0);
  if (x.dim() > 4) return shuffle(op, x.flatten(0, -4), r, widens).unflatten(0, x.shape().sub(0, x.dim() - 3));
  const Layout layout = x.outline().nearest_layout();
  if (widens) return resample(op, x, shuffle_passes(x.shape(), r, layout));
  return resample(op, x,
                  shuffle_passes({x.size(0), x.size(1) * r * r, x.size(2) / r, x.size(3) / r}, r, layout).transposed());
}

}  // namespace

Tensor resample(const char* op, const Tensor& x, core::Resampling passes) {
  return apply(Resample{op, std::move(passes)}, {x});
}

Tensor flip(const Tensor& x, const Axes& axes) { return apply(Flip{distinct_axes("flip", axes.list, x.shape())}, {x}); }

Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes) {
  check(shifts.list.size() == std::max(axes.list.size(), 1),
        "roll: needs a shift for each axis, or one and no axes; got ", shifts.list, " and ", axes.list);
  if (axes.list.empty()) return roll(x.flatten(), shifts, 0).reshape(x.shape());
  Tensor y = x;
  for (int i = 0; i < axes.list.size(); ++i) {
    const int axis = core::wrap_axis("roll", axes.list[i], x.shape());
    const Index length = x.size(axis);
    y = apply(Roll{axis, length > 0 ? (shifts.list[i] % length + length) % length : 0, length}, {y});
  }
  return y;
}

Tensor Tensor::repeat(const Shape& counts) const {
  check(counts.size() >= dim(), "repeat: needs a count for each axis of shape ", shape(), ", got ", counts);
  if (counts.size() > dim()) return unsqueeze(0).repeat(counts);
  Shape{counts.numel("repeat"), numel()}.numel("repeat");
  // For a few long lines, a table of positions would cost more than the copy.
  if (dim() > 0 && dim() < max_rank && counts[-1] > 1 && size(-1) > 64 && numel() < 64 * size(-1)) {
    const Tensor wide = unsqueeze(-2).expand(shape().with(dim() - 1, counts[-1])).flatten(-2);
    return counts.numel() == counts[-1] ? wide : wide.repeat(counts.without(dim() - 1).with(dim() - 1, 1));
  }
  core::Resampling passes(outline());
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
