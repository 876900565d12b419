#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/pooling.hpp>
#include <tarn/autograd/resize.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

Tensor windows(const char* op, int rank, const Tensor& x, const Size& kernel, const WindowOptions& o) {
  const OpTimer timer(op);
  const core::Geometry geometry =
      core::WindowRule::sliding(op, rank, kernel, o.stride, o.padding, o.dilation, o.ceil_mode).on(x.shape());
  // Each tap's position in the flat plane, as (outputs..., kernel...). Those outside point to one more cell, the fill.
  Tensor position = zeros({}, int64);
  Tensor inside = ones({}, boolean);
  for (int i = 0; i < rank; ++i) {
    const core::Axis& axis = geometry.axes.end()[i - rank];
    const auto along = [&](int place, Index count) {
      return arange(count).reshape(Shape::filled(2 * rank - 1, 1).with(place, count));
    };
    const Tensor tap = along(i, axis.output) * axis.stride + along(rank + i, axis.kernel) * axis.dilation - axis.before;
    position = position * axis.input + tap;
    inside = inside * (tap >= 0) * (tap < axis.input);
  }
  const Tensor taps = index_select(pad(x.flatten(-rank), {0, 1}, {.value = o.fill}), -1,
                                   where(inside, position, geometry.input_pixels()).flatten());
  const Shape shape = geometry.result_shape();
  return taps.reshape(shape.with(shape.size(), position.numel() / geometry.output_pixels()));
}

}  // namespace

Tensor windows1d(const Tensor& x, const Size& kernel, const WindowOptions& options) {
  return windows("windows1d", 1, x, kernel, options);
}
Tensor windows2d(const Tensor& x, const Size& kernel, const WindowOptions& options) {
  return windows("windows2d", 2, x, kernel, options);
}
Tensor windows3d(const Tensor& x, const Size& kernel, const WindowOptions& options) {
  return windows("windows3d", 3, x, kernel, options);
}

}  // namespace tarn
