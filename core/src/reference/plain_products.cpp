#include <tarn/core/parallel.hpp>

#include "fast/product/arguments.hpp"
#include "reference.hpp"

namespace tarn::core::reference {
namespace {

template <class T>
T with_epilogue(double sum, const kernels::RawEpilogue<T>& epilogue, Index column) {
  if (epilogue.scale != nullptr) sum *= epilogue.scale[column];
  if (epilogue.shift != nullptr) sum += epilogue.shift[column];
  return static_cast<T>(epilogue.relu && sum < 0 ? 0 : sum);
}

// Calls body(output pixel, input pixel, tap) for each tap of each window that lies in the input.
template <class Body>
void for_each_tap(const std::array<Axis, 3>& axes, Body body, std::size_t a = 0, Index out = 0, Index in = 0,
                  Index tap = 0) {
  const Axis& axis = axes[a];
  for (Index o = 0; o < axis.output; ++o) {
    for (Index j = 0; j < axis.kernel; ++j) {
      const Index i = o * axis.stride - axis.before + j * axis.dilation;
      if (i < 0 || i >= axis.input) continue;
      if (a == 2) {
        body(out * axis.output + o, in * axis.input + i, tap * axis.kernel + j);
      } else {
        for_each_tap(axes, body, a + 1, out * axis.output + o, in * axis.input + i, tap * axis.kernel + j);
      }
    }
  }
}

}  // namespace

template <class T>
void matmul(const Array& a, const Array& b, const Array& c, const kernels::RawEpilogue<T>& epilogue) {
  const Array left = a.contiguous();
  const Array right = b.contiguous();
  const Index m = a.size(-2);
  const Index k = a.size(-1);
  const Index n = b.size(-1);
  T* out = c.writable<T>();
  parallel_for(c.numel() / n, n * k, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const T* row = left.data<T>() + i * k;
      const T* matrix = right.data<T>() + i / m * k * n;
      for (Index j = 0; j < n; ++j) {
        double sum = 0;
        for (Index p = 0; p < k; ++p) sum += double{row[p]} * matrix[p * n + j];
        out[i * n + j] = with_epilogue(sum, epilogue, j);
      }
    }
  });
}

// y[n, co, o] = sum of x[n, ci, i] * weight[co, ci, tap]. Each gradient sums over the same triples of elements.
template <class T>
void convolve(Solve solve, const Array& x, const Array& weight, const Array& y, const Convolution& conv,
              const kernels::RawEpilogue<T>& epilogue) {
  const Array& result = solve == Solve::output ? y : solve == Solve::input_grad ? x : weight;
  const auto working = [&](const Array& a) {
    return &a == &result ? Array::full(a.shape(), 0, float64) : a.to(float64).contiguous();
  };
  const std::array arrays{working(y), working(x), working(weight)};
  const Array& total = arrays[static_cast<std::size_t>(solve)];
  auto* sums = total.writable<double>();
  const auto* ys = arrays[0].template data<double>();
  const auto* xs = arrays[1].template data<double>();
  const auto* ws = arrays[2].template data<double>();

  const Index outs = weight.size(0);
  const Index ins = weight.size(1);  // In one group.
  const Index taps = weight.numel() / outs / ins;
  const Index pixels = conv.geometry.output_pixels();
  const auto add_planes = [&](Index n, Index co) {
    for (Index ci = 0; ci < ins; ++ci) {
      const Index x0 = (n * x.size(1) + co / (outs / conv.groups) * ins + ci) * conv.geometry.input_pixels();
      const Index y0 = (n * outs + co) * pixels;
      const Index w0 = (co * ins + ci) * taps;
      for_each_tap(conv.geometry.axes, [&](Index o, Index i, Index tap) {
        if (solve == Solve::output) sums[y0 + o] += xs[x0 + i] * ws[w0 + tap];
        if (solve == Solve::input_grad) sums[x0 + i] += ys[y0 + o] * ws[w0 + tap];
        if (solve == Solve::weight_grad) sums[w0 + tap] += ys[y0 + o] * xs[x0 + i];
      });
    }
    if (solve != Solve::output) return;
    double* plane = sums + (n * outs + co) * pixels;
    for (Index o = 0; o < pixels; ++o) plane[o] = with_epilogue(plane[o], epilogue, co);
  };
  // Threads share out the result's first axis, so none writes where another does.
  const bool by_filter = solve == Solve::weight_grad;
  parallel_for(result.size(0), pixels * taps * ins, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for (Index j = 0; j < (by_filter ? x.size(0) : outs); ++j) by_filter ? add_planes(j, i) : add_planes(i, j);
    }
  });
  result.copy_from(total);
}

template void matmul(const Array&, const Array&, const Array&, const kernels::RawEpilogue<float>&);
template void matmul(const Array&, const Array&, const Array&, const kernels::RawEpilogue<double>&);
template void convolve(Solve, const Array&, const Array&, const Array&, const Convolution&,
                       const kernels::RawEpilogue<float>&);
template void convolve(Solve, const Array&, const Array&, const Array&, const Convolution&,
                       const kernels::RawEpilogue<double>&);

}  // namespace tarn::core::reference
