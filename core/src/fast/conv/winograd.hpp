// Winograd's method for 3x3 kernels at stride 1 (Lavin and Gray, arXiv 1509.09308). A tile of 4x4 outputs needs 6x6
// inputs. In the basis of kernels/winograd_transforms.hpp, it takes one product for each of those 36 points, where the
// direct method takes 144. Tiles of 2x2 take 16 for 36, and waste less on a small image.
#pragma once

#include <cmath>

#include "fast/conv/method.hpp"
#include "fast/conv/winograd_tiles.hpp"

namespace tarn::core::fast {

template <class T>
class Winograd final : public ConvMethod<T> {
  using ConvMethod<T>::shape, ConvMethod<T>::blocks, ConvMethod<T>::panel_width;

 public:
  static bool applies(const ConvShape& conv) {
    const auto suits = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
    return conv.groups == 1 && !conv.depthwise && suits(conv.axes[2]) && suits(conv.axes[3]);
  }

  static double cost(const ConvShape& conv) { return cycles(conv, best_tile(conv)); }

  Winograd(const ConvShape& conv, Index least_blocks) : Winograd(conv, least_blocks, best_tile(conv)) {}

  /// A matrix for each point, with a row for each tap along the depth and input channel.
  PackedWeights<T> pack(const WeightView<T>& weights) const override {
    const auto [deep, high, wide] = weights.tap;
    const std::vector<Index> by_tap =
        offset_table({3, 3, shape.axes[1].kernel, shape.ins}, {high, wide, deep, weights.in});
    PackedWeights<T> packed(weights, points(tile_), depth_, shape.outs, panel_width);
    const Index size = depth_ * panel_width;  // Of a panel.
    parallel_for(ceil_div(shape.outs, panel_width), 2 * 9 * size, [&](Index begin, Index end) {
      const Buffer<T> plain(9 * size);
      const Index start = 0;
      for (Index column = begin * panel_width; column < end * panel_width; column += panel_width) {
        const Index columns = std::min(panel_width, shape.outs - column);
        fill_panel(weights.data + column * weights.out, by_tap, columns, weights.out, panel_width, plain.data());
        kernels::table<T>().transform(
            {.basis = kernels::Basis::weight,
             .tile = tile_,
             .count = 1,
             .channels = size,
             .source = {plain.data(), &start, 3 * size, size},
             .target = {packed.panel(0, column), &start, (tile_ + 2) * packed.matrix_size, packed.matrix_size}});
      }
    });
    return packed;
  }

  void forward(const ConvJob<T>& job, const ConvBlock& block, Window outs) const override {
    const Index tiles = block.size.numel();
    const Local<T> inputs(inputs_.layout().size());
    inputs_.run(job.x, block, inputs.data());

    const TransformedTiles& layout = outputs_.layout();
    const Local<T> products(layout.size());
    for (Index point = 0; point < points(tile_); ++point) {
      kernels::table<T>().product({.a = inputs.data() + point * inputs_.layout().pitch,
                                   .rows = inputs_.windows(),
                                   .depth = inputs_.taps(),
                                   .m = tiles,
                                   .n = outs.count,
                                   .k = depth_,
                                   .b = job.weights.panels(point, outs.first),
                                   .c = products.data() + point * layout.pitch,
                                   .c_rows = layout.rows.data()});
    }

    const Local<kernels::TileMask> masks(tiles);
    mask_tiles(output_tiles_, block, block.size[1], masks.data());
    const Index start = offset_of(block.corner(output_tiles_), shape.output_pitch) + outs.first;
    kernels::table<T>().transform(
        {.basis = kernels::Basis::output,
         .tile = tile_,
         .count = tiles,
         .channels = outs.count,
         .source = layout.at<const T>(products.data()),
         .target = {job.y + start, corners_.data(), shape.output_pitch[2], shape.output_pitch[3]},
         .masks = masks.data(),
         .epilogue = job.epilogue.from(outs.first),
         .addend = job.addend_from(start)});

    // The transforms spread an infinity or a NaN beyond its windows. Any that does so reaches one of these points.
    const Index side = layout.side;
    const std::array watched{side + 1, Index{1}, side, 2 * side - 1, side * (side - 1) + 1};
    for (Index tile = 0; tile < tiles; ++tile) {
      T sum = 0;
      for (const Index point : watched) sum += products.data()[point * layout.pitch + layout.rows.data()[tile]];
      if (!std::isfinite(sum)) redo_tile(job, block, tile, outs);
    }
  }

  /// Each point's products are summed over the tiles, and only the totals are transformed back.
  void weight_grad(const T* x, const T* grad, Index begin, Index end, T* sums) const override {
    const Local<T> inputs(inputs_.layout().size());
    const Local<T> grads(outputs_.layout().size());
    const Local<T> totals(weights_.size());
    for (Index number = begin; number < end; ++number) {
      const ConvBlock block = blocks[number];
      inputs_.run(x, block, inputs.data());
      outputs_.run(grad, block, grads.data());
      for (Index point = 0; point < points(tile_); ++point) {
        const T* of_point = grads.data() + point * outputs_.layout().pitch;
        kernels::table<T>().product({.a = inputs.data() + point * inputs_.layout().pitch,
                                     .rows = inputs_.taps(),
                                     .depth = inputs_.windows(),
                                     .m = depth_,
                                     .n = shape.outs,
                                     .k = block.size.numel(),
                                     .b = row_major(of_point, shape.outs, panel_width),
                                     .c = totals.data() + point * weights_.pitch,
                                     .c_rows = weights_.rows.data(),
                                     .accumulate = number > begin});
      }
    }
    const Index size = shape.ins * shape.outs;  // Of one tap's weights.
    const Index slices = shape.axes[1].kernel;
    const std::vector<Index> from = offset_table({slices}, {size});
    const std::vector<Index> to = offset_table({slices}, {9 * size});
    kernels::table<T>().transform(
        {.basis = kernels::Basis::weight_grad,
         .tile = tile_,
         .count = slices,
         .channels = size,
         .source = {totals.data(), from.data(), weights_.side * weights_.pitch, weights_.pitch},
         .target = {sums, to.data(), 3 * size, size}});
  }

 private:
  Winograd(const ConvShape& conv, Index least_blocks, int tile)
      : ConvMethod<T>(tile == 2 ? "winograd2" : "winograd4", conv,
                      {input_tiles(conv, tile), tiles_in_cache(conv, tile), least_blocks},
                      kernels::table<T>().panel_width(conv.outs)),
        tile_(tile),
        depth_(conv.axes[1].kernel * conv.ins),
        output_tiles_(output_tiles(conv, tile)),
        inputs_(kernels::Basis::input, tile, input_tiles(conv, tile), blocks.size, conv.ins),
        outputs_(kernels::Basis::output_grad, tile, output_tiles_, blocks.size, conv.outs),
        weights_(tile, depth_, conv.outs) {
    const Shape& pitch = conv.output_pitch;
    corners_ = offset_table(blocks.size, {pitch[0], pitch[1], pitch[2] * tile, pitch[3] * tile});
  }

  static Index points(Index tile) { return (tile + 2) * (tile + 2); }

  // The factors were fitted to timings.
  static double cycles(const ConvShape& conv, int tile) {
    const Index lanes = kernels::table<T>().lanes;
    const auto in_vectors = static_cast<double>(ceil_div(conv.ins, lanes));
    const auto out_vectors = static_cast<double>(ceil_div(conv.outs, lanes));
    const auto tiles = static_cast<double>(each_of(input_tiles(conv, tile), &Axis::output).numel());
    const double weight_vectors = static_cast<double>(conv.axes[1].kernel * conv.ins) * out_vectors;
    const double multiplying = 0.55 * weight_vectors;
    const double transforming = 4.5 * in_vectors + 3.5 * out_vectors + 4;
    const double fetching_weights = 4 * weight_vectors;
    return static_cast<double>(points(tile)) * (tiles * (multiplying + transforming) + fetching_weights);
  }

  static int best_tile(const ConvShape& conv) { return cycles(conv, 4) < cycles(conv, 2) ? 4 : 2; }

  // So many transformed tiles stay in the second-level cache, and pay for fetching the weights.
  static Index tiles_in_cache(const ConvShape& conv, int tile) {
    return std::max<Index>(49152 / (points(tile) * (conv.ins + conv.outs)), 32);
  }

  // The tiles as windows on the input, where they overlap,
  static ConvAxes input_tiles(const ConvShape& conv, int tile) {
    ConvAxes axes = conv.axes;
    for (Axis* axis : {&axes[2], &axes[3]}) {
      axis->output = ceil_div(axis->output, tile);
      axis->kernel = tile + 2;
      axis->stride = tile;
    }
    return axes;
  }

  // and on the output.
  static ConvAxes output_tiles(const ConvShape& conv, int tile) {
    ConvAxes axes;
    for (std::size_t a = 0; a < 4; ++a) {
      const Index side = a < 2 ? 1 : tile;
      const Index pixels = conv.axes[a].output;
      axes[a] = {.input = pixels, .output = ceil_div(pixels, side), .kernel = side, .stride = side};
    }
    return axes;
  }

  // One output by the definition, before its epilogue.
  T window_sum(const ConvJob<T>& job, const Shape& output, Index channel) const {
    const WeightView<T>& weights = job.weights.source;
    const Shape pitch = pixel_pitch(each_of(shape.axes, &Axis::input), shape.ins);
    const Shape corner = ConvBlock{output, {}}.corner(shape.axes);
    const auto is_inside = [](Index place, const Axis& axis) { return place >= 0 && place < axis.input; };
    T sum = 0;
    for (Index tap = 0; tap < shape.taps() && !std::isnan(sum); ++tap) {
      const Index d = tap / 9, h = tap / 3 % 3, w = tap % 3;
      const Shape place{corner[0], corner[1] + d * shape.axes[1].dilation, corner[2] + h, corner[3] + w};
      if (!std::equal(place.begin(), place.end(), shape.axes.begin(), is_inside)) continue;
      const T* pixel = job.x + offset_of(place, pitch);
      const T* filter =
          weights.data + channel * weights.out + d * weights.tap[0] + h * weights.tap[1] + w * weights.tap[2];
      for (Index i = 0; i < shape.ins; ++i) sum += pixel[i] * filter[i * weights.in];
    }
    return sum;
  }

  void redo_tile(const ConvJob<T>& job, ConvBlock block, Index tile, Window outs) const {
    for (int a = 3; a >= 0; tile /= block.size[a--]) block.first[a] += tile % block.size[a];
    const Shape corner = block.corner(output_tiles_);
    const auto [scale, shift, relu] = job.epilogue;
    for (Index h = corner[2]; h < std::min(corner[2] + tile_, shape.axes[2].output); ++h) {
      for (Index w = corner[3]; w < std::min(corner[3] + tile_, shape.axes[3].output); ++w) {
        const Shape output{corner[0], corner[1], h, w};
        const Index at = offset_of(output, shape.output_pitch);
        for (Index c = outs.first; c < outs.first + outs.count; ++c) {
          T value = window_sum(job, output, c) * (scale != nullptr ? scale[c] : 1) + (shift != nullptr ? shift[c] : 0);
          if (job.addend != nullptr) value += job.addend[at + c];
          job.y[at + c] = relu && value < 0 ? 0 : value;
        }
      }
    }
  }

  int tile_;     // Outputs along a tile's side.
  Index depth_;  // The terms of each sum in a point's product.
  ConvAxes output_tiles_;
  TileTransformer inputs_, outputs_;
  TransformedTiles weights_;    // The layout of their gradient.
  std::vector<Index> corners_;  // Where each tile of a block starts in the output.
};

}  // namespace tarn::core::fast
