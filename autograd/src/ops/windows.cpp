#include <tarn/autograd/ops/windows.hpp>
#include <tarn/autograd/pooling.hpp>

namespace tarn {

using namespace ops;

core::Arrangement Windows::arrangement() const {
  const int dims = geometry.input.size();
  const Index taps = Shape{geometry.axes[0].kernel, geometry.axes[1].kernel, geometry.axes[2].kernel}.numel(name);
  return {geometry.output.with(dims, taps), core::order_of(layout, dims).with(layout == Layout::planar ? 2 : 1, dims)};
}

core::Resampling Windows::passes() const {
  const int dims = geometry.input.size();
  core::Resampling made({geometry.input, core::order_of(layout, dims)}, arrangement());
  Index taps = 1;
  Index inner = layout == Layout::planar ? 1 : geometry.input[1];
  for (int i = 1; i <= dims - 2; ++i) {
    const core::Axis& axis = geometry.axes.end()[-i];
    // (input, later axes' taps) becomes (kernel, later axes' taps, output).
    const auto source = [&](Index to) {
      const Index place = to % axis.output * axis.stride + to / axis.output / taps * axis.dilation - axis.before;
      return place >= 0 && place < axis.input ? place * taps + to / axis.output % taps : -1;
    };
    const Index outputs = Shape{axis.kernel, taps, axis.output}.numel("windows");
    made.passes.push_back({core::Taps::copying(axis.input * taps, outputs, source, fill), inner});
    taps *= axis.kernel;
    inner *= axis.output;
  }
  return made;
}

namespace {

Tensor windows(const char* op, int rank, const Tensor& x, const Size& kernel, const WindowOptions& o) {
  const core::Geometry geometry =
      core::WindowRule::sliding(op, rank, kernel, o.stride, o.padding, o.dilation, o.ceil_mode).on(x.shape());
  if (!geometry.batched) return windows(op, rank, x.unsqueeze(0), kernel, o).squeeze(0);
  return apply(Windows{op, geometry, x.outline().nearest_layout(), o.fill}, {x});
}

core::Geometry patches_of(const char* op, const Shape& images, const Size& kernel, const FoldOptions& o) {
  return core::WindowRule::convolution(op, 2, kernel, o.stride, o.padding, o.dilation).on(images);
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

Tensor unfold(const Tensor& x, const Size& kernel, const FoldOptions& options) {
  const core::Geometry geometry = patches_of("unfold", x.shape(), kernel, options);
  if (!geometry.batched) return unfold(x.unsqueeze(0), kernel, options).squeeze(0);
  const Tensor patches = apply(Windows{"unfold", geometry, Layout::planar, 0}, {x});
  return patches.permute({0, 1, 4, 2, 3}).flatten(3).flatten(1, 2);
}

Tensor fold(const Tensor& x, const Size& output_size, const Size& kernel, const FoldOptions& options) {
  const char* op = "fold";
  core::check_floating(op, x.dtype());
  const Shape& size = output_size.values;
  check((x.dim() == 2 || x.dim() == 3) && (size.size() == 1 || size.size() == 2), op,
        ": needs an input (N, C * taps, patches), or that without N, and a height and width; got ", x.shape(), " and ",
        size);
  if (x.dim() == 2) return fold(x.unsqueeze(0), output_size, kernel, options).squeeze(0);
  core::Geometry geometry = patches_of(op, {x.size(0), 1, size[0], size[-1]}, kernel, options);
  const Index taps = geometry.axes[1].kernel * geometry.axes[2].kernel;
  check(x.size(1) % taps == 0 && x.size(2) == geometry.output_pixels(), op, ": an output of ", output_size,
        " with kernel ", kernel, " needs an input (N, C * ", taps, ", ", geometry.output_pixels(), "), got ",
        x.shape());
  geometry.input[1] = geometry.output[1] = x.size(1) / taps;
  const Tensor patches = x.reshape(geometry.output.with(2, taps)).permute({0, 1, 3, 4, 2});
  return resample(op, patches, Windows{op, geometry, Layout::planar, 0}.passes().transposed());
}

}  // namespace tarn
