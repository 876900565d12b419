// The weight gradient is the forward product with its two tables swapped: it sums over pixels, for each tap and input.
#include <tarn/core/parallel.hpp>

#include <bit>

#include "../reference/reference.hpp"
#include "plan.hpp"

namespace tarn::core {
namespace {

// Blocks are summed in parts, and then the parts. Their number depends on the shapes alone, so the result does not
// depend on the thread count. Each part costs a pass over the weights, which is worth it for 2,048 pixels.
constexpr Index most_parts = 16;

Index count_parts(const ConvPlan& plan) {
  const Index parts = std::min(plan.blocks, std::clamp<Index>(plan.outputs.numel() / 2048, 2, most_parts));
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(parts)));
}

// Each computes sums[tap, input, output] over blocks [begin, end).
template <class T>
class Direct {
 public:
  explicit Direct(const ConvPlan& plan) : plan_(plan) {}

  void sum(const T* x, const T* grad, Index begin, Index end, T* sums) const {
    const Shape pitch = pixel_pitch(plan_.outputs, columns_);
    const Index width = kernels::table<T>().panel_width(plan_.outs);
    Buffer<T> scratch;
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = plan_.block(number);
      const T* pixels = reader_.read(x, block, scratch);
      const T* grads = grad + block.first[0] * pitch[0] + block.first[1] * pitch[1] + block.first[2] * pitch[2] +
                       block.first[3] * pitch[3];
      for (Index g = 0; g < plan_.groups; ++g) {
        kernels::table<T>().product({.a = pixels + g * plan_.ins,
                                     .rows = patches_.within.data(),
                                     .depth = patches_.starts.data(),
                                     .m = plan_.taps() * plan_.ins,
                                     .n = plan_.outs,
                                     .k = block.size.numel(),
                                     .b = grads + g * plan_.outs,
                                     .b_pitch = columns_,
                                     .b_panel = width,
                                     .width = width,
                                     .c = sums + g * plan_.outs,
                                     .c_rows = rows_.data(),
                                     .accumulate = number > begin,
                                     .depthwise = plan_.depthwise});
      }
    }
  }

 private:
  const ConvPlan& plan_;
  Index columns_ = plan_.groups * plan_.outs;
  BlockReader<T> reader_{plan_.axes, plan_.block_size, plan_.channels, false};
  Patches patches_{plan_, reader_};
  Buffer<Index> rows_ = offset_table({plan_.taps() * plan_.ins}, {columns_});
};

template <class T>
class Winograd {
 public:
  explicit Winograd(const ConvPlan& plan) : plan_(plan) {}

  void sum(const T* x, const T* grad, Index begin, Index end, T* sums) const {
    const Index width = kernels::table<T>().panel_width(plan_.outs);
    Buffer<T> x_scratch;
    Buffer<T> grad_scratch;
    const Buffer<T> xs(inputs_.spectrum().size());
    const Buffer<T> grads(outputs_.spectrum().size());
    const Buffer<T> total(weights_.size());
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = plan_.block(number);
      inputs_.read(x, block, x_scratch, xs.data());
      outputs_.read(grad, block, grad_scratch, grads.data());
      for (Index point = 0; point < plan_.points(); ++point) {
        kernels::table<T>().product({.a = xs.data() + point * inputs_.spectrum().pitch,
                                     .rows = inputs_.within(),
                                     .depth = inputs_.tiles(),
                                     .m = plan_.axes[1].kernel * plan_.ins,
                                     .n = plan_.outs,
                                     .k = block.size.numel(),
                                     .b = grads.data() + point * outputs_.spectrum().pitch,
                                     .b_pitch = plan_.outs,
                                     .b_panel = width,
                                     .width = width,
                                     .c = total.data() + point * weights_.pitch,
                                     .c_rows = weights_.starts.data(),
                                     .accumulate = number > begin});
      }
    }
    const Index tap = plan_.ins * plan_.outs;
    const Buffer<Index> from = offset_table({plan_.axes[1].kernel}, {tap});
    const Buffer<Index> to = offset_table({plan_.axes[1].kernel}, {9 * tap});
    kernels::table<T>().transform(
        {.basis = kernels::Basis::weight_grad,
         .tile = plan_.tile,
         .count = plan_.axes[1].kernel,
         .channels = tap,
         .source = {total.data(), from.data(), weights_.side * weights_.pitch, weights_.pitch},
         .target = {sums, to.data(), 3 * tap, tap}});
  }

 private:
  // The outputs, as windows that are whole tiles.
  std::array<Axis, 4> output_tiles() const {
    std::array<Axis, 4> axes{};
    for (std::size_t a = 0; a < 4; ++a) {
      const Index side = a < 2 ? 1 : plan_.tile;
      axes[a] = {.input = plan_.outputs.begin()[a], .output = plan_.axes[a].output, .kernel = side, .stride = side};
    }
    return axes;
  }

  const ConvPlan& plan_;
  SquareReader<T> inputs_{plan_, plan_.axes, plan_.ins, kernels::Basis::input};
  SquareReader<T> outputs_{plan_, output_tiles(), plan_.outs, kernels::Basis::output_grad};
  Spectrum weights_{plan_, plan_.axes[1].kernel* plan_.ins, plan_.outs};
};

}  // namespace

Array convolve_weight_grad(const Array& grad, const Array& x, const Shape& shape, const Convolution& conv) {
  if (grad.numel() == 0) return Array::full(shape, 0, grad.dtype());
  Array result = Array::empty(shape, grad.dtype());
  dispatch_floating(grad.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised())
      return reference::convolve<T>(reference::Solve::weight_grad, x, result, grad, conv);
    const Array pixels = x.in_layout(Layout::channels_last);
    const Array grads = grad.in_layout(Layout::channels_last);
    const ConvPlan plan(conv.geometry.axes, x.shape()[0], conv.groups, shape[1], shape[0] / conv.groups,
                        kernels::table<T>().lanes, 2);
    const Index parts = count_parts(plan);
    const Index taps = result.numel() / shape[0] / shape[1];
    const Array sums = Array::empty({parts, taps, shape[1], shape[0]}, grad.dtype());
    T* out = sums.mutable_data<T>();
    const auto sum_parts = [&](const auto& method) {
      parallel_for(parts, plan.blocks / parts * plan.block_work() / products_per_element, [&](Index begin, Index end) {
        for (Index part = begin; part < end; ++part) {
          method.sum(pixels.data<T>(), grads.data<T>(), plan.blocks * part / parts, plan.blocks * (part + 1) / parts,
                     out + part * result.numel());
        }
      });
    };
    plan.tile > 0 ? sum_parts(Winograd<T>(plan)) : sum_parts(Direct<T>(plan));

    // From (tap, input, output) to the weight's own order.
    const Array total = reduce(Reduce::sum, sums, {0});
    const Buffer<Index> rows = offset_table({shape[1], taps}, {shape[0], shape[1] * shape[0]});
    kernels::table<T>().transpose({total.data<T>(), 0, rows.data()}, shape[1] * taps, shape[0],
                                  {result.mutable_data<T>(), shape[1] * taps});
  });
  return result;
}

}  // namespace tarn::core
