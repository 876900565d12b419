// Matrix products, and the three passes of convolution.
#include <tarn/core/parallel.hpp>

#include "reference/reference.hpp"

namespace tarn::core::reference {
namespace {

// On sums in row-major order, in which each channel has `run` in a row.
void apply_epilogue(const Epilogue& epilogue, const Array& sums, Index channels, Index run) {
  const Doubles scale(epilogue.scale.defined() ? epilogue.scale : Array::full({channels}, 1, float64));
  const Doubles shift(epilogue.shift.defined() ? epilogue.shift : Array::full({channels}, 0, float64));
  auto* values = sums.writable<double>();
  for (Index i = 0; i < sums.numel(); ++i) {
    const double value = values[i] * scale[i / run % channels] + shift[i / run % channels];
    values[i] = epilogue.relu && value < 0 ? 0 : value;
  }
}

// Calls body(o, i, t) for each output o of an axis and each tap t that lands on an input i, and not on the padding.
template <class Body>
void for_each_tap(const Axis& axis, Body body) {
  for (Index o = 0; o < axis.output; ++o) {
    for (Index t = 0; t < axis.kernel; ++t) {
      const Index i = o * axis.stride - axis.before + t * axis.dilation;
      if (i >= 0 && i < axis.input) body(o, i, t);
    }
  }
}

// Along one axis, convolution is y[n, f, o] = the sum over c and t of x[n, c, i] * weight[f, c, t], with i as above.
// Each gradient sums over the same terms. This calls add(in y, in x, in the weight), with their row-major positions,
// for those of sample n and filter f. There are always three axes, of which the first may have length 1.
template <class Add>
void for_each_term(const Convolution& conv, Index n, Index f, Add add) {
  const Geometry& geometry = conv.geometry;
  const Axis &depth = geometry.axes[0], &height = geometry.axes[1], &width = geometry.axes[2];
  const Index channels = geometry.input[1], filters = geometry.output[1];
  const Index group_channels = channels / conv.groups, group = f / (filters / conv.groups);
  for (Index c = 0; c < group_channels; ++c) {
    const Index y_plane = n * filters + f;
    const Index x_plane = n * channels + group * group_channels + c;
    const Index w_plane = f * group_channels + c;
    for_each_tap(depth, [&](Index oz, Index iz, Index tz) {
      for_each_tap(height, [&](Index oy, Index iy, Index ty) {
        const Index y_row = (y_plane * depth.output + oz) * height.output + oy;
        const Index x_row = (x_plane * depth.input + iz) * height.input + iy;
        const Index w_row = (w_plane * depth.kernel + tz) * height.kernel + ty;
        for_each_tap(width, [&](Index ox, Index ix, Index tx) {
          add(y_row * width.output + ox, x_row * width.input + ix, w_row * width.kernel + tx);
        });
      });
    });
  }
}

// Calls body(a, b) for each pair. Threads share out the first, which is the result's first axis, so no two write to one
// place.
void for_each_pair(const Convolution& conv, Index firsts, Index seconds, Callback<Index, Index> body) {
  parallel_for(firsts, 8 * conv.geometry.output_pixels() * conv.geometry.input[1] / conv.groups,
               [&](Index begin, Index end) {
                 for (Index a = begin; a < end; ++a) {
                   for (Index b = 0; b < seconds; ++b) body(a, b);
                 }
               });
}

}  // namespace

void matmul(const Array& a, const Array& b, const Epilogue& epilogue, const Array& c) {
  const Doubles left(a), right(b);
  const Index m = a.size(-2), k = a.size(-1), n = b.size(-1);
  const Array sums = Array::full(c.shape(), 0, float64);
  parallel_for(c.numel() / n, n * k, [&, out = sums.writable<double>()](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index matrix = i / m;
      for (Index p = 0; p < k; ++p) {
        for (Index j = 0; j < n; ++j) out[i * n + j] += left[i * k + p] * right[(matrix * k + p) * n + j];
      }
    }
  });
  apply_epilogue(epilogue, sums, n, 1);
  c.copy_from(sums);
}

void convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue, const Array& y) {
  const Doubles xs(x), ws(weight);
  const Array sums = Array::full(y.shape(), 0, float64);
  for_each_pair(conv, y.size(0), y.size(1), [&, ys = sums.writable<double>()](Index n, Index f) {
    for_each_term(conv, n, f, [&](Index o, Index i, Index w) { ys[o] += xs[i] * ws[w]; });
  });
  apply_epilogue(epilogue, sums, y.size(1), conv.geometry.output_pixels());
  y.copy_from(sums);
}

void convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& dx) {
  const Doubles dys(grad), ws(weight);
  const Array sums = Array::full(dx.shape(), 0, float64);
  for_each_pair(conv, grad.size(0), grad.size(1), [&, dxs = sums.writable<double>()](Index n, Index f) {
    for_each_term(conv, n, f, [&](Index o, Index i, Index w) { dxs[i] += dys[o] * ws[w]; });
  });
  dx.copy_from(sums);
}

void convolve_weight_grad(const Array& grad, const Array& x, const Convolution& conv, const Array& dw) {
  const Doubles dys(grad), xs(x);
  const Array sums = Array::full(dw.shape(), 0, float64);
  for_each_pair(conv, grad.size(1), grad.size(0), [&, dws = sums.writable<double>()](Index f, Index n) {
    for_each_term(conv, n, f, [&](Index o, Index i, Index w) { dws[w] += dys[o] * xs[i]; });
  });
  dw.copy_from(sums);
}

}  // namespace tarn::core::reference
