// The forward pass, and the input gradient, which is made of forward passes with flipped weights.
#include <tarn/core/parallel.hpp>

#include <numeric>

#include "../reference/reference.hpp"
#include "filters.hpp"

namespace tarn::core {
namespace {

template <class T>
struct Target {
  T* data;
  Shape pitch;  // Between output pixels.
  kernels::Finish<T> finish;

  T* at(const ConvBlock& block, const Shape& steps) const {
    return data + std::inner_product(steps.begin(), steps.end(), block.first.begin(), Index{0});
  }
};

template <class T>
kernels::Product<T> times_filters(const ConvPlan& plan, const PackedFilters<T>& filters, const ConvBlock& block,
                                  const Index* rows, const Index* depth, const Index* c_rows) {
  return {.a = nullptr,
          .rows = rows,
          .depth = depth,
          .m = block.size.numel(),
          .n = plan.outs,
          .k = filters.depth,
          .b = nullptr,
          .b_pitch = filters.width,
          .b_panel = filters.width * filters.depth,
          .width = filters.width,
          .c = nullptr,
          .c_rows = c_rows,
          .depthwise = plan.depthwise};
}

template <class T>
void direct(const ConvPlan& plan, const T* x, const PackedFilters<T>& filters, const Target<T>& y) {
  const BlockReader<T> reader(plan.axes, plan.block_size, plan.channels, false);
  const Patches patches(plan, reader);
  const Buffer<Index> outputs = offset_table(plan.block_size, y.pitch);
  parallel_for(plan.blocks, plan.block_work() / products_per_element, [&](Index begin, Index end) {
    Buffer<T> scratch;
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = plan.block(number);
      const T* pixels = reader.read(x, block, scratch);
      auto job = times_filters(plan, filters, block, patches.starts.data(), patches.within.data(), outputs.data());
      for (Index g = 0; g < plan.groups; ++g) {
        job.a = pixels + g * plan.ins;
        job.b = filters.matrix(g);
        job.c = y.at(block, y.pitch) + g * plan.outs;
        job.finish = y.finish.from(g * plan.outs);
        kernels::table<T>().product(job);
      }
    }
  });
}

// How many rows and columns of each tile of a block lie inside the output.
void measure_room(const ConvPlan& plan, const ConvBlock& block, Index* room) {
  const auto inside = [&](int a, Index i) {
    return std::min<Index>(plan.tile, plan.outputs[a] - (block.first[a] + i) * plan.tile);
  };
  for (Index slice = 0; slice < block.size[0] * block.size[1]; ++slice) {
    for (Index h = 0; h < block.size[2]; ++h) {
      for (Index w = 0; w < block.size[3]; ++w) *room++ = inside(2, h), *room++ = inside(3, w);
    }
  }
}

// In Winograd's basis, a convolution is one small matrix product for each point of a square.
template <class T>
void winograd(const ConvPlan& plan, const T* x, const PackedFilters<T>& filters, const Target<T>& y) {
  const SquareReader<T> reader(plan, plan.axes, plan.ins, kernels::Basis::input);
  const Index tiles = plan.block_size.numel();
  const Spectrum products(plan, tiles, plan.outs);
  const Shape steps{y.pitch[0], y.pitch[1], y.pitch[2] * plan.tile, y.pitch[3] * plan.tile};
  const Buffer<Index> corners = offset_table(plan.block_size, steps);
  parallel_for(plan.blocks, plan.block_work() / products_per_element, [&](Index begin, Index end) {
    Buffer<T> scratch;
    const Buffer<T> in(reader.spectrum().size());
    const Buffer<T> out(products.size());
    const Buffer<Index> room(2 * tiles);
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = plan.block(number);
      reader.read(x, block, scratch, in.data());
      auto job = times_filters(plan, filters, block, reader.tiles(), reader.within(), products.starts.data());
      for (Index point = 0; point < plan.points(); ++point) {
        job.a = in.data() + point * reader.spectrum().pitch;
        job.b = filters.matrix(point);
        job.c = out.data() + point * products.pitch;
        kernels::table<T>().product(job);
      }
      measure_room(plan, block, room.data());
      kernels::table<T>().transform({.basis = kernels::Basis::output,
                                     .tile = plan.tile,
                                     .count = job.m,
                                     .channels = plan.outs,
                                     .source = products.at<const T>(out.data()),
                                     .target = {y.at(block, steps), corners.data(), y.pitch[2], y.pitch[3]},
                                     .room = room.data(),
                                     .finish = y.finish});
    }
  });
}

template <class T>
void correlate(const ConvPlan& plan, const T* x, const PackedFilters<T>& filters, const Target<T>& y) {
  plan.tile > 0 ? winograd(plan, x, filters, y) : direct(plan, x, filters, y);
}

// The inputs first, first + stride, ... of an axis are reached by the same few taps. Their gradient is therefore a
// convolution, at stride 1, of the output's gradient with those taps in reverse.
struct Phase {
  Index first, last_tap, tap_step;
  Axis axis;
};

// Phases that no tap reaches are left out.
std::vector<Phase> phases_of(const Axis& axis) {
  const Index tap_step = axis.stride / std::gcd(axis.stride, axis.dilation);
  std::vector<Phase> phases;
  for (Index last_tap = axis.kernel - 1; last_tap >= std::max<Index>(axis.kernel - tap_step, 0); --last_tap) {
    const Index shift = last_tap * axis.dilation - axis.before;
    const Index before = floor_div(shift, axis.stride);
    const Index first = shift - before * axis.stride;
    if (first >= axis.input) continue;
    phases.push_back({first,
                      last_tap,
                      tap_step,
                      {.input = axis.output,
                       .output = ceil_div(axis.input - first, axis.stride),
                       .kernel = last_tap / tap_step + 1,
                       .dilation = axis.covering_step(),
                       .before = before}});
  }
  return phases;
}

template <class T>
void input_grad(const Array& grad, const Array& weight, const Convolution& conv, const Array& dx) {
  const auto& axes = conv.geometry.axes;
  const Shape pitch = pixel_pitch({1, axes[0].input, axes[1].input, axes[2].input}, dx.shape()[1]);
  const std::array phases{phases_of(axes[0]), phases_of(axes[1]), phases_of(axes[2])};
  for (std::size_t a = 0; a < 3; ++a) {
    if (std::ssize(phases[a]) == std::min(axes[a].stride, axes[a].input)) continue;
    dx.copy_from(Array::full({}, 0, dx.dtype()));
    break;
  }
  const auto solve = [&](const std::array<Phase, 3>& phase) {
    FilterView<T> filters = view_filters<T>(weight, conv.groups);
    std::swap(filters.in, filters.out);
    Target<T> target{dx.mutable_data<T>(), pitch, {}};
    for (std::size_t a = 0; a < 3; ++a) {
      filters.data += phase[a].last_tap * filters.tap[a];
      filters.tap[a] *= -std::min(phase[a].tap_step, axes[a].kernel);
      Index& step = target.pitch.begin()[a + 1];
      target.data += phase[a].first * step;
      step *= std::min(axes[a].stride, axes[a].input);
    }
    const ConvPlan plan({phase[0].axis, phase[1].axis, phase[2].axis}, dx.shape()[0], conv.groups,
                        weight.shape()[0] / conv.groups, weight.shape()[1], kernels::table<T>().lanes, num_threads());
    correlate(plan, grad.data<T>(), PackedFilters<T>(plan, filters), target);
  };
  for (const Phase& d : phases[0]) {
    for (const Phase& h : phases[1]) {
      for (const Phase& w : phases[2]) solve({d, h, w});
    }
  }
}

}  // namespace

Array convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue) {
  Array y = Array::empty(conv.geometry.output, x.dtype(), Layout::channels_last);
  if (y.numel() == 0) return y;
  dispatch_floating(x.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised())
      return reference::convolve(reference::Solve::output, x, weight, y, conv, finish_of<T>(epilogue));
    const ConvPlan plan(conv.geometry.axes, x.shape()[0], conv.groups, weight.shape()[1],
                        weight.shape()[0] / conv.groups, kernels::table<T>().lanes, num_threads());
    correlate(plan, x.in_layout(Layout::channels_last).data<T>(), *cached_filters<T>(weight, conv.groups, plan),
              {y.mutable_data<T>(), pixel_pitch(plan.outputs, y.shape()[1]), finish_of<T>(epilogue)});
  });
  return y;
}

Array convolve_input_grad(const Array& grad, const Array& weight, const Convolution& conv) {
  Array dx = Array::empty(conv.geometry.input, grad.dtype(), Layout::channels_last);
  if (dx.numel() == 0) return dx;
  dispatch_floating(grad.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised())
      return reference::convolve<T>(reference::Solve::input_grad, dx, weight, grad, conv);
    input_grad<T>(grad.in_layout(Layout::channels_last), weight, conv, dx);
  });
  return dx;
}

}  // namespace tarn::core
