// Winograd's method for 3x3 kernels at stride 1 (Lavin and Gray, arXiv 1509.09308). A tile of 4x4 outputs needs 6x6
// inputs. In the basis of kernels/winograd_transforms.hpp, it takes one product for each of those 36 points, where the
// direct method takes 144. Tiles of 2x2 take 16 for 36, and waste less on a small image. A signal's tiles are
// 1x4, and take 6 for 12.
#pragma once

#include <cmath>

#include "fast/conv/method.hpp"
#include "fast/conv/winograd_tiles.hpp"

namespace tarn::core::fast {

template <class T>
class Winograd final : public ConvMethod<T> {
  using ConvMethod<T>::shape, ConvMethod<T>::blocks, ConvMethod<T>::panel_width;
  using TileSize = kernels::TileSize;

 public:
  static bool applies(const ConvShape& conv) {
    const auto suits = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
    return conv.groups == 1 && !conv.depthwise && (suits(conv.axes[2]) || is_signal(conv)) && suits(conv.axes[3]);
  }

  static double cost(const ConvShape& conv) { return cycles(conv, best_tile(conv)); }

  Winograd(const ConvShape& conv, Index least_blocks) : Winograd(conv, least_blocks, best_tile(conv)) {}

  /// A matrix for each point, with a row for each tap along the depth and input channel.
  PackedWeights<T> weight_layout(Index outs) const override {
    return {tile_.points(), std::ssize(taps_), outs, panel_width};
  }

  void pack(const WeightView<T>& weights, Index /*group*/, Window outs, const PackedWeights<T>& packed) const override {
    constexpr Index band = 32;  // So many input channels at a time stay in the cache.
    const Index slices = shape.axes[1].kernel;
    const Local<T> plain(shape.taps() * band * panel_width);
    const std::vector<Index> to = offset_table({slices}, {shape.ins * panel_width});
    for (Index first = 0; first < shape.ins; first += band) {
      const Window ins{first, std::min(band, shape.ins - first)};
      fill_panel(shape, weights, 0, ins, outs, panel_width, plain.data());
      const Index size = ins.count * panel_width;  // Of one tap's weights.
      const std::vector<Index> from = offset_table({slices}, {slice_taps() * size});
      T* target = packed.panel(0, outs.first) + first * panel_width;
      kernels::table<T>().transform(
          {.basis = kernels::Basis::weight,
           .tile = tile_,
           .count = slices,
           .channels = size,
           .source = {plain.data(), from.data(), 3 * size, size},
           .target = {target, to.data(), tile_.columns() * packed.matrix_size, packed.matrix_size}});
    }
  }

  void forward(const ConvJob<T>& job, const ConvBlock& block, Window all_outs) const override {
    const BlockInput<T> x(job.input, shape, blocks, block);
    const Local<T> inputs(inputs_.layout().size());
    inputs_.run(x.data, x.origin, block, {0, shape.ins}, inputs.data());
    const TransformedTiles& layout = outputs_.layout();
    const Local<T> products(layout.size());
    // The transforms walk across rows, which the processor does not foresee. So the products fetch for them.
    const kernels::Upcoming<T> own_outputs = this->outputs_from(job.y, output_start(block), 0);
    this->with_weights(job, all_outs, [&](const PackedWeights<T>& weights, Window outs) {
      for (Index point = 0; point < tile_.points(); ++point) {
        kernels::table<T>().product(
            {.a = inputs.data() + point * inputs_.layout().pitch,
             .rows = inputs_.windows(),
             .depth = taps_.data(),
             .m = block.size.numel(),
             .n = outs.count,
             .k = std::ssize(taps_),
             .b = weights.panels(point, outs.first),
             .c = products.data() + point * layout.pitch,
             .c_rows = layout.rows.data(),
             .upcoming = {x.next.part(point, tile_.points()), own_outputs.part(point, tile_.points())}});
      }
      write_outputs(job, x, block, outs, inputs.data(), products.data());
    });
  }

  /// Each point's products are summed over the tiles, and only the totals are transformed back.
  void weight_grad(const WeightGradJob<T>& job) const override {
    const std::vector<Index> taps = inputs_.taps(job.ins.count);
    const Index slices = shape.axes[1].kernel;
    const Index size = job.ins.count * job.outs.count;  // Of one tap's weights.
    const Index pitch = slices * size + cache_skew;     // From one point's totals to the next.
    const std::vector<Index> total_rows = offset_table({std::ssize(taps)}, {job.outs.count});
    const Local<T> inputs(inputs_.layout().size());
    const Local<T> grads(outputs_.layout().size());
    const Local<T> totals(tile_.points() * pitch);
    for (Index number = 0; number < job.blocks.count; ++number) {
      const ConvBlock block = blocks[job.blocks.first + number];
      const BlockInput<T> x(job.input, shape, blocks, block);
      inputs_.run(x.data, x.origin, block, job.ins, inputs.data());
      outputs_.run(job.grad, 0, block, job.outs, grads.data());
      const kernels::Upcoming<T> next_grads = this->outputs_from(job.grad, output_start(block), 1);
      for (Index point = 0; point < tile_.points(); ++point) {
        const T* of_point = grads.data() + point * outputs_.layout().pitch;
        kernels::table<T>().product(
            {.a = inputs.data() + point * inputs_.layout().pitch,
             .rows = taps.data(),
             .depth = inputs_.windows(),
             .m = std::ssize(taps),
             .n = job.outs.count,
             .k = block.size.numel(),
             .b = row_major(of_point, outputs_.layout().row_pitch, panel_width),
             .c = totals.data() + point * pitch,
             .c_rows = total_rows.data(),
             .accumulate = number > 0,
             .upcoming = {x.next.part(point, tile_.points()), next_grads.part(point, tile_.points())}});
      }
    }
    const std::vector<Index> from = offset_table({slices}, {size});
    const std::vector<Index> to = offset_table({slices}, {slice_taps() * size});
    kernels::table<T>().transform({.basis = kernels::Basis::weight_grad,
                                   .tile = tile_,
                                   .count = slices,
                                   .channels = size,
                                   .source = {totals.data(), from.data(), tile_.columns() * pitch, pitch},
                                   .target = {job.sums, to.data(), 3 * size, size}});
  }

 private:
  Winograd(const ConvShape& conv, Index least_blocks, TileSize tile)
      : ConvMethod<T>(tile.height == 1   ? "winograd1x4"
                      : tile.height == 2 ? "winograd2"
                                         : "winograd4",
                      conv, {input_tiles(conv, tile), tiles_in_cache(conv, tile), least_blocks},
                      kernels::table<T>().panel_width(conv.outs)),
        tile_(tile),
        output_tiles_(output_tiles(conv, tile)),
        inputs_(kernels::Basis::input, tile, input_tiles(conv, tile), blocks.size, conv.ins),
        outputs_(kernels::Basis::output_grad, tile, output_tiles_, blocks.size, conv.outs),
        taps_(inputs_.taps(conv.ins)) {
    const Shape& pitch = conv.output_pitch;
    corners_ = offset_table(blocks.size, {pitch[0], pitch[1], pitch[2] * tile.height, pitch[3] * tile.width});
  }

  static bool is_signal(const ConvShape& conv) {
    const Axis& height = conv.axes[2];
    return height.kernel == 1 && height.stride == 1;
  }
  Index slice_taps() const { return shape.axes[2].kernel * 3; }

  // The factors were fitted to timings.
  static double cycles(const ConvShape& conv, TileSize tile) {
    const Index lanes = kernels::table<T>().lanes;
    const auto in_vectors = static_cast<double>(ceil_div(conv.ins, lanes));
    const auto out_vectors = static_cast<double>(ceil_div(conv.outs, lanes));
    const auto tiles = static_cast<double>(each_of(input_tiles(conv, tile), &Axis::output).numel());
    const double weight_vectors = static_cast<double>(conv.axes[1].kernel * conv.ins) * out_vectors;
    const double multiplying = 0.55 * weight_vectors;
    const double transforming = 4.5 * in_vectors + 3.5 * out_vectors + 4;
    const double fetching_weights = 4 * weight_vectors;
    return static_cast<double>(tile.points()) * (tiles * (multiplying + transforming) + fetching_weights);
  }

  static TileSize best_tile(const ConvShape& conv) {
    if (is_signal(conv)) return {1, 4};
    return cycles(conv, {4, 4}) < cycles(conv, {2, 2}) ? TileSize{4, 4} : TileSize{2, 2};
  }

  // So many transformed tiles stay in the second-level cache, and pay for fetching the weights. A block of a volume
  // takes more, since it also transforms some slices of its neighbours.
  static Index tiles_in_cache(const ConvShape& conv, TileSize tile) {
    const Index least = conv.has_many_weights() || conv.axes[1].kernel > 1 ? 64 : 32;
    return std::max<Index>(49152 / (tile.points() * (conv.ins + conv.outs)), least);
  }

  // The tiles as windows on the input, where they overlap,
  static ConvAxes input_tiles(const ConvShape& conv, TileSize tile) {
    ConvAxes axes = conv.axes;
    const auto cut = [](Axis& axis, Index outputs, Index inputs) {
      axis.output = ceil_div(axis.output, outputs);
      axis.kernel = inputs;
      axis.stride = outputs;
    };
    cut(axes[2], tile.height, tile.rows());
    cut(axes[3], tile.width, tile.columns());
    return axes;
  }

  // and on the output.
  static ConvAxes output_tiles(const ConvShape& conv, TileSize tile) {
    ConvAxes axes;
    const std::array<Index, 4> sides{1, 1, tile.height, tile.width};
    for (std::size_t a = 0; a < 4; ++a) {
      const Index side = sides[a];
      const Index pixels = conv.axes[a].output;
      axes[a] = {.input = pixels, .output = ceil_div(pixels, side), .kernel = side, .stride = side};
    }
    return axes;
  }

  Index output_start(const ConvBlock& block) const {
    return offset_of(block.corner(output_tiles_), shape.output_pitch);
  }

  void write_outputs(const ConvJob<T>& job, const BlockInput<T>& x, const ConvBlock& block, Window outs,
                     const T* inputs, const T* products) const {
    const TransformedTiles& layout = outputs_.layout();
    const Index tiles = block.size.numel();
    const Local<kernels::TileMask> masks(tiles);
    mask_tiles(output_tiles_, block, block.size[1], masks.data());

    // The transforms spread an infinity or a NaN beyond its windows. Any that does so reaches one of these points.
    const Index side = layout.side;
    const Index second_row = tile_.height > 1 ? side : 0;
    const Index last_row = layout.points - side;
    const std::array watched{Index{1}, second_row, second_row + 1, second_row + side - 1, last_row + 1};
    for (Index tile = 0; tile < tiles; ++tile) {
      T sum = 0;
      for (const Index point : watched) sum += products[point * layout.pitch + layout.rows.data()[tile]];
      // One channel's products show it at little cost. But only the inputs decide, which are the same for all `outs`.
      const auto inputs_are_finite = [&](Index point) {
        const T* terms = inputs + point * inputs_.layout().pitch + inputs_.windows()[tile];
        return std::all_of(taps_.begin(), taps_.end(), [&](Index tap) { return std::isfinite(terms[tap]); });
      };
      if (std::isfinite(sum) || std::all_of(watched.begin(), watched.end(), inputs_are_finite)) continue;
      write_tile_by_definition(job, x, block, tile, outs);
      masks.data()[tile] = {};
    }

    const Index start = output_start(block) + outs.first;
    kernels::table<T>().transform(
        {.basis = kernels::Basis::output,
         .tile = tile_,
         .count = tiles,
         .channels = outs.count,
         .source = layout.at(products),
         .target = {job.y + start, corners_.data(), shape.output_pitch[2], shape.output_pitch[3]},
         .masks = masks.data(),
         .epilogue = job.epilogue.from(outs.first),
         .addend = job.addend_from(start)});
  }

  // One output, before its epilogue.
  T window_sum(const BlockInput<T>& x, const WeightView<T>& weights, const Shape& output, Index channel) const {
    const Shape pitch = pixel_pitch(each_of(shape.axes, &Axis::input), shape.ins);
    const Shape corner = ConvBlock{output, {}}.corner(shape.axes);
    const auto is_inside = [](Index place, const Axis& axis) { return place >= 0 && place < axis.input; };
    T sum = 0;
    for (Index tap = 0; tap < shape.taps() && !std::isnan(sum); ++tap) {
      const Index d = tap / slice_taps(), h = tap % slice_taps() / 3, w = tap % 3;
      const Shape place{corner[0], corner[1] + d * shape.axes[1].dilation, corner[2] + h, corner[3] + w};
      if (!std::equal(place.begin(), place.end(), shape.axes.begin(), is_inside)) continue;
      const T* pixel = x.at(offset_of(place, pitch));
      const Index own_tap = weights.first_tap + d * weights.tap[0] + h * weights.tap[1] + w * weights.tap[2];
      const T* filter = weights.data + channel * weights.out + own_tap;
      for (Index i = 0; i < shape.ins; ++i) sum += pixel[i] * filter[i * weights.in];
    }
    return sum;
  }

  void write_tile_by_definition(const ConvJob<T>& job, const BlockInput<T>& x, ConvBlock block, Index tile,
                                Window outs) const {
    for (int a = 3; a >= 0; tile /= block.size[a--]) block.first[a] += tile % block.size[a];
    const Shape corner = block.corner(output_tiles_);
    const auto [scale, shift, relu] = job.epilogue;
    for (Index h = corner[2]; h < std::min(corner[2] + tile_.height, shape.axes[2].output); ++h) {
      for (Index w = corner[3]; w < std::min(corner[3] + tile_.width, shape.axes[3].output); ++w) {
        const Shape output{corner[0], corner[1], h, w};
        const Index at = offset_of(output, shape.output_pitch);
        for (Index c = outs.first; c < outs.first + outs.count; ++c) {
          const T sum = window_sum(x, job.weights, output, c);
          T value = sum * (scale != nullptr ? scale[c] : 1) + (shift != nullptr ? shift[c] : 0);
          if (job.addend != nullptr) value += job.addend[at + c];
          job.y[at + c] = relu && value < 0 ? 0 : value;
        }
      }
    }
  }

  TileSize tile_;
  ConvAxes output_tiles_;
  TileTransformer inputs_, outputs_;
  std::vector<Index> taps_;     // Where the terms of each sum in a point's product lie.
  std::vector<Index> corners_;  // Where each tile of a block starts in the output.
};

}  // namespace tarn::core::fast
