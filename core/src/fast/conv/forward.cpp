#include "fast/conv/forward.hpp"

#include "fast/conv/weight_cache.hpp"
#include "fast/fast.hpp"

namespace tarn::core::fast {
namespace {

// For one pixel, a tile of the product would be mostly empty.
template <class T>
PreparedConvolution by_dot_products(const Array& weight, const Epilogue& epilogue) {
  return {[matrix = weight.contiguous(), epilogue](const Array& x, const Array&, const Array& y, const Sequel* sequel) {
    const Index step = kernels::table<T>().lanes;
    const Index length = x.numel();
    T* out = y.writable<T>();
    parallel_for(ceil_div(y.numel(), step), length * step / 4, [&](Index begin, Index end) {
      const Index first = begin * step;
      const Index stop = std::min(end * step, y.numel());
      kernels::table<T>().dots(x.data<T>(), {matrix.data<T>() + first * length, length}, stop - first, length,
                               out + first, raw_epilogue<T>(epilogue).from(first));
      if (sequel != nullptr) sequel->run(first, stop);
    });
  }};
}

// A convolution with its weights packed.
template <class T>
class Prepared {
 public:
  Prepared(const ConvShape& shape, const Array& weight, Index groups, Epilogue epilogue, int threads)
      : plan_(ForwardPlan<T>::cached(shape, threads)),
        packed_(DerivedCache::packed(weight, groups, plan_->method(), false)),
        weight_(weight.contiguous()),
        view_(weight_, groups),
        epilogue_(std::move(epilogue)) {}

  void run(const Array& x, const Array& addend, const Array& y, const Sequel* sequel) const {
    plan_->run(job(x, addend, y), sequel);
  }

  // For a shape that is one row of pixels, in which a block may start anywhere.
  void run_pixels(const Array& x, const Array& addend, const Array& y, Window pixels) const {
    const ConvMethod<T>& method = plan_->method();
    const ConvJob<T> memory = job(x, addend, y);
    const Index end = pixels.first + pixels.count;
    for (Index first = pixels.first; first < end; first += method.blocks.size[3]) {
      const ConvBlock block{{0, 0, 0, first}, {1, 1, 1, std::min(method.blocks.size[3], end - first)}};
      method.forward(memory, block, {0, method.shape.outs});
    }
  }

 private:
  ConvJob<T> job(const Array& x, const Array& addend, const Array& y) const {
    return {{x.data<T>()}, view_, packed_.get(), y.writable<T>(), raw_epilogue<T>(epilogue_), data_or_null<T>(addend)};
  }

  std::shared_ptr<const ForwardPlan<T>> plan_;
  std::shared_ptr<const PackedWeights<T>> packed_;
  Array weight_;
  WeightView<T> view_;
  Epilogue epilogue_;
};

}  // namespace

std::string_view convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                          const Prologue& prologue, const Array& y) {
  const Array dense = weight.contiguous();
  return dispatch_floating(x.dtype(), [&]<class T>() {
    const auto plan = ForwardPlan<T>::cached(ConvShape(conv));
    const auto packed = DerivedCache::packed(weight, conv.groups, plan->method(), plan->packs_in_passing());
    const ArrangedInput input(x, prologue, plan->method().blocks);
    plan->run({input.as<T>(), {dense, conv.groups}, packed.get(), y.writable<T>(), raw_epilogue<T>(epilogue)});
    return std::string_view(plan->method().name);
  });
}

PreparedConvolution prepare_conv(const Array& weight, const Convolution& conv, const Epilogue& epilogue,
                                 bool has_addend, int threads) {
  const ConvShape shape(conv);
  return dispatch_floating(weight.dtype(), [&]<class T>() -> PreparedConvolution {
    if (shape.is_pointwise() && shape.output_pixels() == 1 && conv.groups == 1 && !has_addend)
      return by_dot_products<T>(weight, epilogue);
    const auto prepared = std::make_shared<const Prepared<T>>(shape, weight, conv.groups, epilogue, threads);
    PreparedConvolution result{std::bind_front(&Prepared<T>::run, prepared)};
    if (shape.is_pointwise()) result.run_pixels = std::bind_front(&Prepared<T>::run_pixels, prepared);
    result.pixel_cost = weight.numel() / products_per_element;
    return result;
  });
}

}  // namespace tarn::core::fast
