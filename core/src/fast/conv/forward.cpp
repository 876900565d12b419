#include "fast/conv/forward.hpp"

#include "fast/conv/weight_cache.hpp"
#include "fast/fast.hpp"

namespace tarn::core::fast {
namespace {

// For one pixel, a tile of the product would be mostly empty.
template <class T>
PreparedConvolution by_dot_products(const Array& weight, const Epilogue& epilogue) {
  return [matrix = weight.contiguous(), epilogue](const Array& x, const Array&, const Array& y,
                                                  const RangeCallback* on_written) {
    const Index step = kernels::table<T>().lanes;
    const Index length = x.numel();
    T* out = y.writable<T>();
    parallel_for(ceil_div(y.numel(), step), length * step / 4, [&](Index begin, Index end) {
      const Index first = begin * step;
      const Index stop = std::min(end * step, y.numel());
      kernels::table<T>().dots(x.data<T>(), {matrix.data<T>() + first * length, length}, stop - first, length,
                               out + first, raw_epilogue<T>(epilogue).from(first));
      if (on_written != nullptr) (*on_written)(first, stop);
    });
  };
}

}  // namespace

std::string_view convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                          const Prologue& prologue, const Array& y) {
  const Array dense = weight.contiguous();
  return dispatch_floating(x.dtype(), [&]<class T>() {
    const auto plan = ForwardPlan<T>::cached(ConvShape(conv));
    const auto packed = DerivedCache::packed(weight, conv.groups, plan->method(), plan->packs_in_passing());
    const ConvInput input(x, prologue, plan->method().blocks);
    plan->run({input, {dense, conv.groups}, packed.get(), y.writable<T>(), raw_epilogue<T>(epilogue)});
    return std::string_view(plan->method().name);
  });
}

PreparedConvolution prepare_conv(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                 bool has_addend, int threads) {
  const ConvShape shape(conv);
  const auto is_point = [](const Axis& axis) {
    return axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.before == 0;
  };
  const bool is_one_pixel = std::all_of(shape.axes.begin(), shape.axes.end(), is_point);
  return dispatch_floating(weight.dtype(), [&]<class T>() -> PreparedConvolution {
    if (is_one_pixel && conv.groups == 1 && !has_addend) return by_dot_products<T>(weight, epilogue);
    const auto plan = ForwardPlan<T>::cached(shape, threads);
    const auto packed = DerivedCache::packed(weight, conv.groups, plan->method(), false);
    const Array dense = weight.contiguous();  // The view points into it.
    const WeightView<T> view(dense, conv.groups);
    return [plan, packed, dense, view, epilogue](const Array& x, const Array& addend, const Array& y,
                                                 const RangeCallback* on_written) {
      plan->run({x, view, packed.get(), y.writable<T>(), raw_epilogue<T>(epilogue), data_or_null<T>(addend)},
                on_written);
    };
  });
}

}  // namespace tarn::core::fast
