#include "fast/conv/forward.hpp"

#include <tarn/core/parallel.hpp>

#include <cmath>
#include <numeric>

#include "reference/reference.hpp"
#include "fast/plan_cache.hpp"

namespace tarn::core {
namespace {

// The product of a block and the filters of some outputs, but for where its three matrices start.
template <class T>
kernels::Product<T> times_filters(const ConvBlocks& cut, const PackedFilters<T>& filters, const ConvBlock& block,
                                  Window outs, const Index* rows, const Index* depth, const Index* c_rows) {
  return {.a = nullptr,
          .rows = rows,
          .depth = depth,
          .m = block.size.numel(),
          .n = outs.count,
          .k = filters.depth,
          .b = nullptr,
          .b_pitch = filters.width,
          .b_panel = filters.width * filters.depth,
          .width = filters.width,
          .c = nullptr,
          .c_rows = c_rows,
          .depthwise = cut.depthwise};
}

template <class T>
const T* moved(const T* start, Index by) {
  return start != nullptr ? start + by : start;
}

}  // namespace

template <class T>
std::shared_ptr<const ConvPlan<T>> ConvPlan<T>::cached(const std::array<Axis, 3>& axes, Index batch, Index groups,
                                                       Index in_channels, Index out_channels, const Shape& output_pitch,
                                                       int threads) {
  const auto make = [&] {
    const auto cut = [&](Index least_blocks) {
      return ConvBlocks(axes, batch, groups, in_channels, out_channels, kernels::table<T>().lanes, least_blocks,
                        kernels::table<T>().depthwise != nullptr);
    };
    // On a small map the weights outweigh the pixels, so each thread should read only some of them.
    const ConvBlocks whole = cut(1);
    const Index panels = ceil_div(whole.outs, whole.panel_width<T>());
    const bool by_channel = groups == 1 && whole.count < threads &&
                            whole.taps() * whole.outs > 2 * whole.outputs.numel() && whole.outs > whole.outputs.numel();
    const Index shares = by_channel ? std::min<Index>(threads, panels) : 1;
    return std::make_shared<ConvPlan>(cut(ceil_div(threads, shares)), shares, output_pitch);
  };
  return cached_plan<ConvPlan>(make, axes, batch, groups, in_channels, out_channels, output_pitch, Index{threads});
}

template <class T>
std::shared_ptr<const ConvPlan<T>> ConvPlan<T>::forward(const Convolution& conv, int threads) {
  const auto& [input, output, batched, axes] = conv.geometry;
  const Shape pitch = pixel_pitch({1, axes[0].output, axes[1].output, axes[2].output}, output[1]);
  return cached(axes, input[0], conv.groups, input[1] / conv.groups, output[1] / conv.groups, pitch, threads);
}

template <class T>
ConvPlan<T>::ConvPlan(const ConvBlocks& blocks, Index shares, const Shape& output_pitch)
    : cut_(blocks), shares_(shares), pixel_pitch_(output_pitch), window_pitch_(output_pitch) {
  if (cut_.tile > 0) {
    winograd_.emplace(Winograd{{cut_, cut_.axes, cut_.ins, kernels::Basis::input},
                               {cut_, cut_.block_size.numel(), cut_.outs},
                               cut_.output_tiles()});
    window_pitch_[2] *= cut_.tile;
    window_pitch_[3] *= cut_.tile;
  } else if (!cut_.slides) {
    const BlockReader<T> reader(cut_.axes, cut_.block_size, cut_.channels);
    direct_.emplace(Direct{reader, {cut_, reader}});
  }
  outputs_ = offset_table(cut_.block_size, window_pitch_);
}

template <class T>
void ConvPlan<T>::run(const Job& job) const {
  const Index width = job.filters.width;
  const auto first_output = [&](Index share) {
    return std::min(ceil_div(cut_.outs, width) * share / shares_ * width, cut_.outs);
  };
  const Index channels = cut_.groups * cut_.outs;
  const bool blocks_are_ranges = shares_ == 1 && !winograd_;
  // A multiply-add of a depthwise convolution comes with more loads and stores.
  const Index cost = cut_.block_work() / shares_ / (cut_.depthwise ? 4 : products_per_element);
  parallel_for(cut_.count * shares_, cost, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const ConvBlock block = cut_.block(task % cut_.count);
      const Index share = task / cut_.count;
      const Window outs{first_output(share), first_output(share + 1) - first_output(share)};
      direct_ ? run_direct(job, block, outs) : winograd_ ? run_winograd(job, block, outs) : run_depthwise(job, block);
      const Index start = start_of(block, window_pitch_);
      if (job.finish != nullptr && blocks_are_ranges) (*job.finish)(start, start + block.size.numel() * channels);
    }
  });
  if (job.finish == nullptr || blocks_are_ranges) return;
  parallel_for(cut_.outputs.numel(), 4 * channels,
               [&](Index begin, Index end) { (*job.finish)(begin * channels, end * channels); });
}

template <class T>
void ConvPlan<T>::run_direct(const Job& job, const ConvBlock& block, Window outs) const {
  const auto& [reader, patches] = *direct_;
  const Local<T> scratch(reader.scratch_size());
  const T* pixels = reader.read(job.x, block, scratch.data());
  auto product =
      times_filters(cut_, job.filters, block, outs, patches.starts.data(), patches.within.data(), outputs_.data());
  for (Index g = 0; g < cut_.groups; ++g) {
    const Index channel = g * cut_.outs + outs.first;
    const Index start = start_of(block, window_pitch_) + channel;
    product.a = pixels + g * cut_.ins;
    product.b = job.filters.matrix(g) + outs.first * job.filters.depth;
    product.c = job.y + start;
    product.epilogue = job.epilogue.from(channel);
    product.addend = moved(job.addend, start);
    kernels::table<T>().product(product);
  }
}

template <class T>
void ConvPlan<T>::run_depthwise(const Job& job, const ConvBlock& block) const {
  for (Index sample = 0; sample < block.size[0]; ++sample) {
    const Index start = start_of(block, pixel_pitch_) + sample * pixel_pitch_[0];
    kernels::table<T>().depthwise(cut_.box(job.x, block, sample, pixel_pitch_), job.filters.matrix(0), job.epilogue,
                                  moved(job.addend, start), job.y + start);
  }
}

// In Winograd's basis, a convolution is one small matrix product for each point of a square.
template <class T>
void ConvPlan<T>::run_winograd(const Job& job, const ConvBlock& block, Window outs) const {
  const auto& [reader, products, tiles] = *winograd_;
  const Local<T> in(reader.spectrum().size());
  const Local<T> out(products.size());
  reader.read(job.x, block, in.data());
  auto product = times_filters(cut_, job.filters, block, outs, reader.tiles(), reader.within(), products.starts.data());
  for (Index point = 0; point < cut_.points(); ++point) {
    product.a = in.data() + point * reader.spectrum().pitch;
    product.b = job.filters.matrix(point) + outs.first * job.filters.depth;
    product.c = out.data() + point * products.pitch;
    kernels::table<T>().product(product);
  }
  const Local<kernels::Room> rooms(product.m);
  measure_rooms(tiles, block, block.size[1], rooms.data());
  const Index start = start_of(block, window_pitch_) + outs.first;
  kernels::table<T>().transform({.basis = kernels::Basis::output,
                                 .tile = cut_.tile,
                                 .count = product.m,
                                 .channels = outs.count,
                                 .source = products.template at<const T>(out.data()),
                                 .target = {job.y + start, outputs_.data(), pixel_pitch_[2], pixel_pitch_[3]},
                                 .room = rooms.data(),
                                 .epilogue = job.epilogue.from(outs.first),
                                 .addend = moved(job.addend, start)});

  // The transforms spread an infinity or a NaN beyond its windows. Any that does so reaches one of these points.
  const Index side = products.side;
  const std::array telling{side + 1, Index{1}, side, 2 * side - 1, side * (side - 1) + 1};
  for (Index tile = 0; tile < product.m; ++tile) {
    T sum = 0;
    for (const Index point : telling) sum += out.data()[point * products.pitch + products.starts.data()[tile]];
    if (!std::isfinite(sum)) redo_tile(job, block, tile, outs);
  }
}

// One of Winograd's tiles, by the definition.
template <class T>
void ConvPlan<T>::redo_tile(const Job& job, const ConvBlock& block, Index tile, Window outs) const {
  Shape corner = block.first;
  for (int a = 3; a >= 0; tile /= block.size[a--]) corner[a] += tile % block.size[a];
  const Shape input_pitch = pixel_pitch({1, cut_.axes[1].input, cut_.axes[2].input, cut_.axes[3].input}, cut_.ins);
  const FilterView<T>& filters = job.filters.source;

  const auto window_sum = [&](Index row, Index column, Index channel) {
    T sum = 0;
    for (Index tap = 0; tap < 9 * cut_.axes[1].kernel && !std::isnan(sum); ++tap) {
      const std::array<Index, 3> k{tap / 9, tap / 3 % 3, tap % 3};
      const Shape at{corner[0], corner[1] * cut_.axes[1].stride + k[0] * cut_.axes[1].dilation - cut_.axes[1].before,
                     row + k[1] - cut_.axes[2].before, column + k[2] - cut_.axes[3].before};
      const auto is_inside = [](Index place, const Axis& axis) { return place >= 0 && place < axis.input; };
      if (!std::equal(at.begin(), at.end(), cut_.axes.begin(), is_inside)) continue;
      const T* pixel = job.x + start_of({at, {}}, input_pitch);
      const T* weights =
          filters.data + channel * filters.out + std::inner_product(k.begin(), k.end(), filters.tap.begin(), Index{0});
      for (Index i = 0; i < cut_.ins; ++i) sum += pixel[i] * weights[i * filters.in];
    }
    return sum;
  };
  const auto [scale, shift, relu] = job.epilogue;
  const Index top = corner[2] * cut_.tile;
  const Index left = corner[3] * cut_.tile;
  for (Index row = top; row < std::min(top + cut_.tile, cut_.outputs[2]); ++row) {
    for (Index column = left; column < std::min(left + cut_.tile, cut_.outputs[3]); ++column) {
      const Index pixel = start_of({{corner[0], corner[1], row, column}, {}}, pixel_pitch_);
      for (Index c = outs.first; c < outs.first + outs.count; ++c) {
        T value = window_sum(row, column, c) * (scale != nullptr ? scale[c] : 1) + (shift != nullptr ? shift[c] : 0);
        if (job.addend != nullptr) value += job.addend[pixel + c];
        job.y[pixel + c] = relu && value < 0 ? 0 : value;
      }
    }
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
    const auto plan = ConvPlan<T>::forward(conv, num_threads());
    plan->run({x.in_layout(Layout::channels_last).data<T>(), *cached_filters<T>(weight, conv.groups, plan->blocks()),
               y.writable<T>(), raw_epilogue<T>(epilogue)});
    if (used != nullptr) *used = plan->method();
  });
  return y;
}

}  // namespace tarn::core
