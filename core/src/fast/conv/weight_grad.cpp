// The weight gradient is a sum over all blocks. It is summed in parts, which are then added up. Their number depends on
// the shapes alone, so the result does not depend on the thread count. Where they are too few for the threads, each is
// cut into shares of the weights, which leaves every sum as it is.
#include <bit>

#include "fast/conv/choose.hpp"
#include "fast/fast.hpp"
#include "fast/plan_cache.hpp"

namespace tarn::core::fast {
namespace {

// It is at least 1.
Index floor_power_of_2(Index n) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::max<Index>(n, 1))));
}

template <class T>
class WeightGradPlan {
 public:
  explicit WeightGradPlan(const ConvShape& shape)
      : most_in_shares_(shape.can_share() ? floor_power_of_2(shape.ins / lanes_) : 1),
        most_out_shares_(shape.can_share() ? floor_power_of_2(choose_method<T>(shape, 1)->panels()) : 1),
        method_(choose_method<T>(shape, worthwhile_parts(shape))),
        parts_(std::min(worthwhile_parts(shape), method_->blocks.count)) {
    constexpr Index sums_in_cache = 160'000;
    const auto needs_more = [&] {
      const Index shares = in_shares_ * out_shares_;
      return parts_ * shares < num_threads() || shape.taps() * shape.ins * shape.outs > shares * sums_in_cache;
    };
    // A share reads its inputs and its gradients, which are fewest if it is about square.
    while (in_shares_ * out_shares_ < most_in_shares_ * most_out_shares_ && needs_more()) {
      const bool ins_are_more = shape.ins / in_shares_ >= shape.outs / out_shares_;
      const bool halves_ins = in_shares_ < most_in_shares_ && (ins_are_more || out_shares_ == most_out_shares_);
      (halves_ins ? in_shares_ : out_shares_) *= 2;
    }
  }

  void run(const ConvInput<T>& input, const T* grad, const Array& dw) const {
    const Array by_part = parts_ > 1 ? Array::empty(dw.shape().with(0, parts_), dw.dtype()) : dw;
    const Index tasks = parts_ * in_shares_ * out_shares_;
    const Index cost = method_->blocks.count * method_->block_cost() / tasks;
    parallel_for(tasks, cost, [&, out = by_part.writable<T>()](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const Index part = task / out_shares_ / in_shares_;
        const ConvShape& shape = method_->shape;
        sum_share({.input = input,
                   .grad = grad,
                   .blocks = share_of(method_->blocks.count, 1, part, parts_),
                   .ins = share_of(shape.ins, lanes_, task / out_shares_ % in_shares_, in_shares_),
                   .outs = share_of(shape.outs, method_->panel_width, task % out_shares_, out_shares_),
                   .sums = nullptr},
                  out + part * dw.numel());
      }
    });
    if (parts_ > 1) add_up(by_part.data<T>(), dw.numel(), dw.writable<T>());
  }

  const ConvMethod<T>& method() const { return *method_; }
  Index table_bytes() const { return method_->table_bytes(); }

 private:
  // Each part costs a few passes over the weights. That is little beside 2,048 pixels, and is worth it for fewer if
  // the weights are too few to give a large machine its tasks.
  Index worthwhile_parts(const ConvShape& shape) const {
    constexpr Index tasks = 16;
    const Index pixels = shape.output_pixels();
    const Index needed = std::min(tasks / (most_in_shares_ * most_out_shares_), pixels / 64);
    const Index cheap = pixels / (shape.taps() == 1 ? 512 : 2048);
    return floor_power_of_2(std::min(std::max(needed, cheap), tasks));
  }

  // Writes a job's sums to their places in an array like the weight.
  void sum_share(WeightGradJob<T> job, T* dw) const {
    const ConvShape& shape = method_->shape;
    const Index filters = shape.groups * job.outs.count;
    const Local<T> sums(shape.taps() * job.ins.count * filters);
    job.sums = sums.data();
    method_->weight_grad(job);
    const std::vector<Index> rows = offset_table({job.ins.count, shape.taps()}, {filters, job.ins.count * filters});
    T* first = dw + (job.outs.first * shape.ins + job.ins.first) * shape.taps();
    kernels::table<T>().transpose({sums.data(), 0, rows.data()}, std::ssize(rows), filters,
                                  {first, shape.ins * shape.taps()});
  }

  void add_up(const T* by_part, Index size, T* dw) const {
    constexpr Index band = 256;
    parallel_for(ceil_div(size, band), parts_ * band, [&](Index begin, Index end) {
      const Index first = begin * band;
      kernels::table<T>().reduce_columns(Reduce::sum, {by_part + first, size}, parts_,
                                         std::min(end * band, size) - first, {dw + first, 1});
    });
  }

  Index lanes_ = kernels::table<T>().lanes;
  Index most_in_shares_, most_out_shares_;
  std::unique_ptr<const ConvMethod<T>> method_;
  Index parts_, in_shares_ = 1, out_shares_ = 1;
};

}  // namespace

std::string_view convolve_weight_grad(const Array& grad, const Array& x, const Convolution& conv,
                                      const Prologue& prologue, const Array& dw) {
  const ConvShape shape(conv);
  const Array grads = grad.in_layout(Layout::channels_last);
  return dispatch_floating(grad.dtype(), [&]<class T>() {
    const auto plan = cached_plan<WeightGradPlan<T>>([&] { return std::make_shared<WeightGradPlan<T>>(shape); },
                                                     shape.axes, conv.groups, dw.shape());
    const ArrangedInput input(x, prologue, plan->method().blocks);
    plan->run(input.as<T>(), grads.data<T>(), dw);
    return std::string_view(plan->method().name);
  });
}

}  // namespace tarn::core::fast
