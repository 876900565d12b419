// The weight gradient is a sum over all blocks. Threads sum them in parts, and then the parts are added up.
#include <bit>

#include "fast/conv/choose.hpp"
#include "fast/fast.hpp"
#include "fast/plan_cache.hpp"

namespace tarn::core::fast {
namespace {

template <class T>
class WeightGradPlan {
 public:
  explicit WeightGradPlan(const ConvShape& shape)
      : method_(choose_method<T>(shape, fewest_parts)),
        rows_(offset_table({shape.ins, shape.taps()}, {shape.out_channels, shape.ins * shape.out_channels})) {}

  void run(const T* x, const T* grad, T* result) const {
    const Index parts = count_parts();
    const Index blocks = method_->blocks.count;
    const Index filters = method_->shape.out_channels;
    const Index length = std::ssize(rows_);  // Of one filter.
    const Array sums = Array::empty({parts, filters * length}, dtype_of<T>);
    parallel_for(parts, blocks / parts * method_->block_cost(), [&, out = sums.writable<T>()](Index begin, Index end) {
      for (Index part = begin; part < end; ++part)
        method_->weight_grad(x, grad, blocks * part / parts, blocks * (part + 1) / parts,
                             out + part * filters * length);
    });
    // From (tap, input, output) to the weight's own order.
    const Array total = reduce(Reduce::sum, sums, {0});
    constexpr Index band = 16;
    parallel_for(ceil_div(filters, band), band * length, [&](Index begin, Index end) {
      const Index first = begin * band;
      kernels::table<T>().transpose({total.data<T>() + first, 0, rows_.data()}, length,
                                    std::min(end * band, filters) - first, {result + first * length, length});
    });
  }

  std::string_view method_name() const { return method_->name; }
  Index table_bytes() const { return method_->table_bytes(); }

 private:
  static constexpr Index fewest_parts = 2, most_parts = 16;

  // It depends on the shapes alone, so the result does not depend on the thread count. Each part costs a pass over the
  // weights, which is worth it for 2,048 pixels.
  Index count_parts() const {
    const Index worthwhile = std::clamp(method_->shape.output_pixels() / 2048, fewest_parts, most_parts);
    return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::min(worthwhile, method_->blocks.count))));
  }

  std::unique_ptr<const ConvMethod<T>> method_;
  std::vector<Index> rows_;  // Where each input channel and tap has its row of the sums.
};

}  // namespace

std::string_view convolve_weight_grad(const Array& grad, const Array& x, const Convolution& conv, const Array& dw) {
  const ConvShape shape(conv);
  const Array pixels = x.in_layout(Layout::channels_last);
  const Array grads = grad.in_layout(Layout::channels_last);
  return dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto plan = cached_plan<WeightGradPlan<T>>([&] { return std::make_shared<WeightGradPlan<T>>(shape); },
                                                     shape.axes, conv.groups, dw.shape());
    plan->run(pixels.data<T>(), grads.data<T>(), dw.writable<T>());
    return plan->method_name();
  });
}

}  // namespace tarn::core::fast
