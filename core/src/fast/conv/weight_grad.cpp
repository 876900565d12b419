// The weight gradient is the forward product with its two tables swapped: it sums over pixels, for each tap and input.
#include <tarn/core/parallel.hpp>

#include <bit>
#include <optional>

#include "fast/conv/blocks.hpp"
#include "reference/reference.hpp"
#include "fast/plan_cache.hpp"

namespace tarn::core {
namespace {

// Blocks are summed in parts, and then the parts. Their number depends on the shapes alone, so the result does not
// depend on the thread count. Each part costs a pass over the weights, which is worth it for 2,048 pixels.
constexpr Index most_parts = 16;

Index count_parts(const ConvBlocks& cut) {
  const Index parts = std::min(cut.count, std::clamp<Index>(cut.outputs.numel() / 2048, 2, most_parts));
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(parts)));
}

// Each computes sums[tap, input, output] over blocks [begin, end).
template <class T>
class Direct {
 public:
  explicit Direct(const ConvBlocks& cut) : cut_(cut) {}

  void sum(const T* x, const T* grad, Index begin, Index end, T* sums) const {
    const Shape pitch = pixel_pitch(cut_.outputs, columns_);
    const Index width = kernels::table<T>().panel_width(cut_.outs);
    const Local<T> scratch(reader_.scratch_size());
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = cut_.block(number);
      const T* pixels = reader_.read(x, block, scratch.data());
      const T* grads = grad + start_of(block, pitch);
      for (Index g = 0; g < cut_.groups; ++g) {
        kernels::table<T>().product({.a = pixels + g * cut_.ins,
                                     .rows = patches_.within.data(),
                                     .depth = patches_.starts.data(),
                                     .m = cut_.taps() * cut_.ins,
                                     .n = cut_.outs,
                                     .k = block.size.numel(),
                                     .b = grads + g * cut_.outs,
                                     .b_pitch = columns_,
                                     .b_panel = width,
                                     .width = width,
                                     .c = sums + g * cut_.outs,
                                     .c_rows = rows_.data(),
                                     .accumulate = number > begin,
                                     .depthwise = cut_.depthwise});
      }
    }
  }

 private:
  const ConvBlocks& cut_;
  Index columns_ = cut_.groups * cut_.outs;
  BlockReader<T> reader_{cut_.axes, cut_.block_size, cut_.channels};
  Patches patches_{cut_, reader_};
  std::vector<Index> rows_ = offset_table({cut_.taps() * cut_.ins}, {columns_});
};

template <class T>
void sum_depthwise(const ConvBlocks& cut, const T* x, const T* grad, Index begin, Index end, T* sums) {
  const Shape pitch = pixel_pitch(cut.outputs, cut.channels);
  const Index lanes = kernels::table<T>().lanes;
  const Index count = cut.taps() * ceil_div(cut.channels, lanes) * lanes;
  const Local<T> of_block(count);  // One long sum would lose its small terms.
  const Local<T> total(count);
  std::fill_n(total.data(), count, T(0));
  for (Index number = begin; number < end; ++number) {
    const ConvBlock block = cut.block(number);
    std::fill_n(of_block.data(), count, T(0));
    for (Index sample = 0; sample < block.size[0]; ++sample) {
      kernels::table<T>().depthwise_weight_grad(cut.box(x, block, sample, pitch),
                                                grad + start_of(block, pitch) + sample * pitch[0], of_block.data());
    }
    std::transform(total.data(), total.data() + count, of_block.data(), total.data(), std::plus());
  }
  const T* packed = total.data();
  for (Index c = 0; c < cut.channels; c += lanes) {
    for (Index tap = 0; tap < cut.taps(); ++tap, packed += lanes)
      std::copy_n(packed, std::min(lanes, cut.channels - c), sums + tap * cut.channels + c);
  }
}

template <class T>
class Winograd {
 public:
  explicit Winograd(const ConvBlocks& cut) : cut_(cut) {}

  void sum(const T* x, const T* grad, Index begin, Index end, T* sums) const {
    const Index width = kernels::table<T>().panel_width(cut_.outs);
    const Local<T> xs(inputs_.spectrum().size());
    const Local<T> grads(outputs_.spectrum().size());
    const Local<T> total(weights_.size());
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = cut_.block(number);
      inputs_.read(x, block, xs.data());
      outputs_.read(grad, block, grads.data());
      for (Index point = 0; point < cut_.points(); ++point) {
        kernels::table<T>().product({.a = xs.data() + point * inputs_.spectrum().pitch,
                                     .rows = inputs_.within(),
                                     .depth = inputs_.tiles(),
                                     .m = cut_.axes[1].kernel * cut_.ins,
                                     .n = cut_.outs,
                                     .k = block.size.numel(),
                                     .b = grads.data() + point * outputs_.spectrum().pitch,
                                     .b_pitch = cut_.outs,
                                     .b_panel = width,
                                     .width = width,
                                     .c = total.data() + point * weights_.pitch,
                                     .c_rows = weights_.starts.data(),
                                     .accumulate = number > begin});
      }
    }
    const Index tap = cut_.ins * cut_.outs;
    const std::vector<Index> from = offset_table({cut_.axes[1].kernel}, {tap});
    const std::vector<Index> to = offset_table({cut_.axes[1].kernel}, {9 * tap});
    kernels::table<T>().transform(
        {.basis = kernels::Basis::weight_grad,
         .tile = cut_.tile,
         .count = cut_.axes[1].kernel,
         .channels = tap,
         .source = {total.data(), from.data(), weights_.side * weights_.pitch, weights_.pitch},
         .target = {sums, to.data(), 3 * tap, tap}});
  }

 private:
  const ConvBlocks& cut_;
  SquareReader<T> inputs_{cut_, cut_.axes, cut_.ins, kernels::Basis::input};
  SquareReader<T> outputs_{cut_, cut_.output_tiles(), cut_.outs, kernels::Basis::output_grad};
  Spectrum weights_{cut_, cut_.axes[1].kernel* cut_.ins, cut_.outs};
};

template <class T>
class WeightGradPlan {
 public:
  WeightGradPlan(const ConvBlocks& blocks, const Shape& weight)
      : cut_(blocks),
        weight_(weight),
        taps_(weight.numel() / weight[0] / weight[1]),
        rows_(offset_table({weight[1], taps_}, {weight[0], weight[1] * weight[0]})) {
    if (cut_.tile > 0) winograd_.emplace(cut_);
    if (cut_.tile == 0 && !cut_.slides) direct_.emplace(cut_);
  }

  void run(const T* x, const T* grad, T* result) const {
    const Index parts = count_parts(cut_);
    const Array sums = Array::empty({parts, weight_.numel()}, dtype_of<T>);
    T* out = sums.writable<T>();
    parallel_for(parts, cut_.count / parts * cut_.block_work() / products_per_element, [&](Index begin, Index end) {
      for (Index part = begin; part < end; ++part) {
        const Index first = cut_.count * part / parts;
        const Index stop = cut_.count * (part + 1) / parts;
        T* own = out + part * weight_.numel();
        if (winograd_) winograd_->sum(x, grad, first, stop, own);
        if (direct_) direct_->sum(x, grad, first, stop, own);
        if (cut_.slides) sum_depthwise(cut_, x, grad, first, stop, own);
      }
    });
    // From (tap, input, output) to the weight's own order.
    const Array total = reduce(Reduce::sum, sums, {0});
    const Index length = weight_[1] * taps_;
    constexpr Index band = 16;
    parallel_for(ceil_div(weight_[0], band), band * length, [&](Index begin, Index end) {
      const Index first = begin * band;
      kernels::table<T>().transpose({total.data<T>() + first, 0, rows_.data()}, length,
                                    std::min(end * band, weight_[0]) - first, {result + first * length, length});
    });
  }
  ConvMethod method() const { return cut_.method(); }
  Index table_bytes() const { return cut_.table_bytes(); }

 private:
  ConvBlocks cut_;
  Shape weight_;
  Index taps_;
  std::vector<Index> rows_;
  std::optional<Direct<T>> direct_;
  std::optional<Winograd<T>> winograd_;
};

}  // namespace

Array convolve_weight_grad(const Array& grad, const Array& x, const Shape& shape, const Convolution& conv,
                           ConvMethod* used) {
  if (used != nullptr) *used = ConvMethod::reference;
  if (grad.numel() == 0) return Array::full(shape, 0, grad.dtype());
  Array result = Array::empty(shape, grad.dtype());
  dispatch_floating(grad.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised())
      return reference::convolve<T>(reference::Solve::weight_grad, x, result, grad, conv);
    const auto make = [&] {
      const ConvBlocks blocks(conv.geometry.axes, x.shape()[0], conv.groups, shape[1], shape[0] / conv.groups,
                              kernels::table<T>().lanes, 2, kernels::table<T>().depthwise != nullptr);
      return std::make_shared<WeightGradPlan<T>>(blocks, shape);
    };
    const auto plan = cached_plan<WeightGradPlan<T>>(make, conv.geometry.axes, x.shape()[0], conv.groups, shape);
    plan->run(x.in_layout(Layout::channels_last).data<T>(), grad.in_layout(Layout::channels_last).data<T>(),
              result.writable<T>());
    if (used != nullptr) *used = plan->method();
  });
  return result;
}

}  // namespace tarn::core
