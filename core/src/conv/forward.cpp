#include "forward.hpp"

#include <tarn/core/parallel.hpp>

#include <numeric>

#include "reference/reference.hpp"
#include "runtime/plan_cache.hpp"

namespace tarn::core {
namespace {

template <class T>
kernels::Product<T> times_filters(const ConvBlocks& cut, const PackedFilters<T>& filters, const ConvBlock& block,
                                  const Index* rows, const Index* depth, const Index* c_rows) {
  return {.a = nullptr,
          .rows = rows,
          .depth = depth,
          .m = block.size.numel(),
          .n = cut.outs,
          .k = filters.depth,
          .b = nullptr,
          .b_pitch = filters.width,
          .b_panel = filters.width * filters.depth,
          .width = filters.width,
          .c = nullptr,
          .c_rows = c_rows,
          .depthwise = cut.depthwise};
}

// How many rows and columns of each tile of a block lie inside the output.
void measure_room(const ConvBlocks& cut, const ConvBlock& block, Index* room) {
  const auto inside = [&](int a, Index i) {
    return std::min<Index>(cut.tile, cut.outputs[a] - (block.first[a] + i) * cut.tile);
  };
  for (Index slice = 0; slice < block.size[0] * block.size[1]; ++slice) {
    for (Index h = 0; h < block.size[2]; ++h) {
      for (Index w = 0; w < block.size[3]; ++w) *room++ = inside(2, h), *room++ = inside(3, w);
    }
  }
}

}  // namespace

template <class T>
std::shared_ptr<const ConvPlan<T>> ConvPlan<T>::cached(const std::array<Axis, 3>& axes, Index batch, Index groups,
                                                       Index in_channels, Index out_channels,
                                                       const Shape& output_pitch) {
  const auto make = [&] {
    const ConvBlocks blocks(axes, batch, groups, in_channels, out_channels, kernels::table<T>().lanes, num_threads());
    return std::make_shared<ConvPlan>(blocks, output_pitch);
  };
  return cached_plan<ConvPlan>(make, axes, batch, groups, in_channels, out_channels, output_pitch);
}

template <class T>
ConvPlan<T>::ConvPlan(const ConvBlocks& blocks, const Shape& output_pitch)
    : cut_(blocks), pixel_pitch_(output_pitch), window_pitch_(output_pitch) {
  if (cut_.tile > 0) {
    winograd_.emplace(
        Winograd{{cut_, cut_.axes, cut_.ins, kernels::Basis::input}, {cut_, cut_.block_size.numel(), cut_.outs}});
    window_pitch_[2] *= cut_.tile;
    window_pitch_[3] *= cut_.tile;
  } else {
    const BlockReader<T> reader(cut_.axes, cut_.block_size, cut_.channels, false);
    direct_.emplace(Direct{reader, {cut_, reader}});
  }
  outputs_ = offset_table(cut_.block_size, window_pitch_);
}

template <class T>
void ConvPlan<T>::run(const T* x, const PackedFilters<T>& filters, T* y,
                      const kernels::RawEpilogue<T>& epilogue) const {
  const Job job{x, filters, y, epilogue};
  parallel_for(cut_.count, cut_.block_work() / products_per_element, [&](Index begin, Index end) {
    winograd_ ? run_winograd(job, begin, end) : run_direct(job, begin, end);
  });
}

template <class T>
Index ConvPlan<T>::output_start(const ConvBlock& block) const {
  return std::inner_product(window_pitch_.begin(), window_pitch_.end(), block.first.begin(), Index{0});
}

template <class T>
void ConvPlan<T>::run_direct(const Job& job, Index begin, Index end) const {
  const auto& [reader, patches] = *direct_;
  Buffer<T> scratch;
  for (Index number = begin; number < end; ++number) {
    const ConvBlock block = cut_.block(number);
    const T* pixels = reader.read(job.x, block, scratch);
    auto product =
        times_filters(cut_, job.filters, block, patches.starts.data(), patches.within.data(), outputs_.data());
    for (Index g = 0; g < cut_.groups; ++g) {
      product.a = pixels + g * cut_.ins;
      product.b = job.filters.matrix(g);
      product.c = job.y + output_start(block) + g * cut_.outs;
      product.epilogue = job.epilogue.from(g * cut_.outs);
      kernels::table<T>().product(product);
    }
  }
}

// In Winograd's basis, a convolution is one small matrix product for each point of a square.
template <class T>
void ConvPlan<T>::run_winograd(const Job& job, Index begin, Index end) const {
  const SquareReader<T>& reader = winograd_->reader;
  const Spectrum& products = winograd_->products;
  Buffer<T> scratch;
  const Buffer<T> in(reader.spectrum().size());
  const Buffer<T> out(products.size());
  const Buffer<Index> room(2 * cut_.block_size.numel());
  for (Index number = begin; number < end; ++number) {
    const ConvBlock block = cut_.block(number);
    reader.read(job.x, block, scratch, in.data());
    auto product = times_filters(cut_, job.filters, block, reader.tiles(), reader.within(), products.starts.data());
    for (Index point = 0; point < cut_.points(); ++point) {
      product.a = in.data() + point * reader.spectrum().pitch;
      product.b = job.filters.matrix(point);
      product.c = out.data() + point * products.pitch;
      kernels::table<T>().product(product);
    }
    measure_room(cut_, block, room.data());
    kernels::table<T>().transform(
        {.basis = kernels::Basis::output,
         .tile = cut_.tile,
         .count = product.m,
         .channels = cut_.outs,
         .source = products.at<const T>(out.data()),
         .target = {job.y + output_start(block), outputs_.data(), pixel_pitch_[2], pixel_pitch_[3]},
         .room = room.data(),
         .epilogue = job.epilogue});
  }
}

template class ConvPlan<float>;
template class ConvPlan<double>;

Array convolve(const Array& x, const Array& weight, const Convolution& conv, const Epilogue& epilogue,
               ConvMethod* used) {
  Array y = Array::empty(conv.geometry.output, x.dtype(), Layout::channels_last);
  if (used != nullptr) *used = ConvMethod::reference;
  if (y.numel() == 0) return y;
  dispatch_floating(x.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised())
      return reference::convolve(reference::Solve::output, x, weight, y, conv, raw_epilogue<T>(epilogue));
    const auto& axes = conv.geometry.axes;
    const Shape pitch = pixel_pitch({1, axes[0].output, axes[1].output, axes[2].output}, y.shape()[1]);
    const auto plan =
        ConvPlan<T>::cached(axes, x.shape()[0], conv.groups, weight.shape()[1], weight.shape()[0] / conv.groups, pitch);
    plan->run(x.in_layout(Layout::channels_last).data<T>(), *cached_filters<T>(weight, conv.groups, plan->blocks()),
              y.mutable_data<T>(), raw_epilogue<T>(epilogue));
    if (used != nullptr) *used = plan->method();
  });
  return y;
}

}  // namespace tarn::core
