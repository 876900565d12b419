#include <tarn/core/elementwise.hpp>
#include <tarn/core/ready.hpp>

#include "fast/conv/forward.hpp"

namespace tarn::core {
namespace {

// For one pixel, a tile of the product would be mostly empty.
template <class T>
ReadyConvolution by_dot_products(const Array& weight, const Epilogue& epilogue) {
  return [matrix = weight.contiguous(), epilogue](const Array& x, const Array&, const Array& y, const Finish* finish) {
    const Index step = kernels::table<T>().lanes;
    const Index length = x.numel();
    T* out = y.writable<T>();
    parallel_for(ceil_div(y.numel(), step), length * step / 4, [&](Index begin, Index end) {
      const Index first = begin * step;
      const Index stop = std::min(end * step, y.numel());
      kernels::table<T>().dots(x.data<T>(), {matrix.data<T>() + first * length, length}, stop - first, length,
                               out + first, raw_epilogue<T>(epilogue).from(first));
      if (finish != nullptr) (*finish)(first, stop);
    });
  };
}

// Without a SIMD level, the plain loops and then each further step in a pass of its own.
ReadyConvolution by_reference(const Array& weight, const Convolution& conv, Epilogue epilogue) {
  const bool relu = std::exchange(epilogue.relu, false);
  return [=](const Array& x, const Array& addend, const Array& y, const Finish* finish) {
    Array sums = convolve(x.reshape(conv.geometry.input), weight, conv, epilogue).reshape(y.shape());
    if (addend.defined()) sums = binary(Binary::add, sums, addend);
    y.copy_from(relu ? unary(Unary::relu, sums) : sums);
    if (finish != nullptr) (*finish)(0, y.numel());
  };
}

}  // namespace

ReadyConvolution ready_convolution(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                   bool has_addend, int threads) {
  if (!kernels::table<float>().vectorised()) return by_reference(weight, conv, epilogue);
  return dispatch_floating(weight.dtype(), [&]<class T>() -> ReadyConvolution {
    const auto& [input, output, batched, axes] = conv.geometry;
    const auto is_point = [](const Axis& axis) {
      return axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.before == 0;
    };
    if (input[0] == 1 && conv.groups == 1 && !has_addend && std::all_of(axes.begin(), axes.end(), is_point))
      return by_dot_products<T>(weight, epilogue);
    const auto plan = ConvPlan<T>::forward(conv, threads);
    const auto filters = cached_filters<T>(weight, conv.groups, plan->blocks());
    return [plan, filters, epilogue](const Array& x, const Array& addend, const Array& y, const Finish* finish) {
      plan->run({x.data<T>(), *filters, y.writable<T>(), raw_epilogue<T>(epilogue), data_or_null<T>(addend), finish});
    };
  });
}

}  // namespace tarn::core
