#include "forward.hpp"

#include <tarn/core/parallel.hpp>

#include "../reference/reference.hpp"

namespace tarn::core {
namespace {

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

}  // namespace

template <class T>
void correlate(const ConvPlan& plan, const T* x, const PackedFilters<T>& filters, const Target<T>& y) {
  plan.tile > 0 ? winograd(plan, x, filters, y) : direct(plan, x, filters, y);
}

template void correlate(const ConvPlan&, const float*, const PackedFilters<float>&, const Target<float>&);
template void correlate(const ConvPlan&, const double*, const PackedFilters<double>&, const Target<double>&);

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

}  // namespace tarn::core
