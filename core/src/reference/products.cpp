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

// Calls body(output, input, weight), with their row-major positions, for each tap that lies in the input. The positions
// start as those of three planes, and each call goes one axis further in.
template <class Body>
void for_each_tap(const std::array<Axis, 3>& axes, std::size_t a, Index out, Index in, Index weight, Body body) {
  const Axis& axis = axes[a];
  for (Index o = 0; o < axis.output; ++o) {
    for (Index tap = 0; tap < axis.kernel; ++tap) {
      const Index i = o * axis.stride - axis.before + tap * axis.dilation;
      if (i < 0 || i >= axis.input) continue;
      if (a == 2) {
        body(out * axis.output + o, in * axis.input + i, weight * axis.kernel + tap);
      } else {
        for_each_tap(axes, a + 1, out * axis.output + o, in * axis.input + i, weight * axis.kernel + tap, body);
      }
    }
  }
}

// Threads share out the first axis of the result, so none writes where another does.
enum class Share { samples, filters };

// y[o] is the sum of x[i] * weight[w] over some triples of positions. Each gradient sums over the same triples. This
// calls add(the sums, o, i, w) for each, and returns the sums, which have the given shape.
template <class Add>
Array sum_terms(const Convolution& conv, const Shape& shape, Share share, Add add) {
  const Geometry& geometry = conv.geometry;
  const Index samples = geometry.input[0], inputs = geometry.input[1], filters = geometry.output[1];
  const Index ins = inputs / conv.groups, outs = filters / conv.groups;
  Array result = Array::full(shape, 0, float64);
  auto* sums = result.writable<double>();
  const auto add_filter = [&](Index n, Index filter) {
    for (Index c = 0; c < ins; ++c) {
      for_each_tap(geometry.axes, 0, n * filters + filter, n * inputs + filter / outs * ins + c, filter * ins + c,
                   [&](Index o, Index i, Index w) { add(sums, o, i, w); });
    }
  };
  parallel_for(shape[0], 8 * geometry.output_pixels() * ins, [&](Index begin, Index end) {
    for (Index own = begin; own < end; ++own) {
      for (Index filter = 0; share == Share::samples && filter < filters; ++filter) add_filter(own, filter);
      for (Index n = 0; share == Share::filters && n < samples; ++n) add_filter(n, own);
    }
  });
  return result;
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
  const auto add = [&](double* sums, Index o, Index i, Index w) { sums[o] += xs[i] * ws[w]; };
  const Array sums = sum_terms(conv, y.shape(), Share::samples, add);
  apply_epilogue(epilogue, sums, y.size(1), conv.geometry.output_pixels());
  y.copy_from(sums);
}

void convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& dx) {
  const Doubles grads(grad), ws(weight);
  const auto add = [&](double* sums, Index o, Index i, Index w) { sums[i] += grads[o] * ws[w]; };
  dx.copy_from(sum_terms(conv, dx.shape(), Share::samples, add));
}

void convolve_weight_grad(const Array& grad, const Array& x, const Convolution& conv, const Array& dw) {
  const Doubles grads(grad), xs(x);
  const auto add = [&](double* sums, Index o, Index i, Index w) { sums[w] += grads[o] * xs[i]; };
  dw.copy_from(sum_terms(conv, dw.shape(), Share::filters, add));
}

}  // namespace tarn::core::reference
