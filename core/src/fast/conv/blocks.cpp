#include "fast/conv/blocks.hpp"

#include <numeric>

namespace tarn::core {
namespace {

// Winograd's tile size with the least estimated cycles, or 0 if the direct method has.
int choose_tile(const ConvBlocks& cut, Index lanes) {
  const auto plain3 = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (cut.groups > 1 || cut.depthwise || !plain3(cut.axes[2]) || !plain3(cut.axes[3])) return 0;
  const auto in_vectors = static_cast<double>(ceil_div(cut.ins, lanes));
  const auto out_vectors = static_cast<double>(ceil_div(cut.outs, lanes));
  const double weights = static_cast<double>(cut.axes[1].kernel * cut.ins) * out_vectors;  // Vectors for each tap.
  const auto cycles = [&](Index tile) {
    const auto tiles = static_cast<double>(cut.outputs[0] * cut.outputs[1] * ceil_div(cut.outputs[2], tile) *
                                           ceil_div(cut.outputs[3], tile));
    if (tile == 1) return tiles * 9 * weights / 2;
    // For each point of a square: its products, the two transforms, and fetching its weights.
    return static_cast<double>((tile + 2) * (tile + 2)) *
           (tiles * (0.55 * weights + 4.5 * in_vectors + 3.5 * out_vectors + 4) + 4 * weights);
  };
  const int best = cycles(4) < cycles(2) ? 4 : 2;
  return cycles(best) < cycles(1) ? best : 0;
}

}  // namespace

ConvBlocks::ConvBlocks(const std::array<Axis, 3>& spatial, Index batch, Index group_count, Index in_channels,
                       Index out_channels, Index lanes, Index least_blocks, bool has_depthwise_kernel)
    : axes{{{.input = batch, .output = batch}, spatial[0], spatial[1], spatial[2]}},
      outputs{batch, spatial[0].output, spatial[1].output, spatial[2].output},
      depthwise(group_count > 1 && in_channels == 1 && out_channels == 1),
      groups(depthwise ? 1 : group_count),
      ins(in_channels),
      outs(depthwise ? group_count : out_channels),
      channels(group_count * in_channels),
      slides(depthwise && has_depthwise_kernel && axes[1].input == 1 && axes[1].output == 1 && axes[1].kernel == 1 &&
             axes[1].before == 0 && kernels::DepthwiseBox<float>::has_kernel(axes[3])) {
  tile = choose_tile(*this, lanes);
  for (std::size_t a = 2; a < 4 && tile > 0; ++a) {
    axes[a].output = ceil_div(axes[a].output, tile);
    axes[a].kernel = tile + 2;
    axes[a].stride = tile;
  }

  // A block's inputs and outputs should stay in the second-level cache, and be enough to pay for fetching the weights.
  const Shape size{axes[0].output, axes[1].output, axes[2].output, axes[3].output};
  const Index width = channels + groups * outs;
  Index rows = tile > 0 ? std::max<Index>(49152 / (points() * width), 32) : std::clamp<Index>(16384 / width, 96, 1024);
  rows = std::min(rows, std::max<Index>(ceil_div(size.numel(), least_blocks), 8));
  block_size = block_counts = size;
  for (int a = 3; a >= 0; --a) {
    block_counts[a] = std::max<Index>((size[a] + rows / 2) / rows, 1);
    block_size[a] = ceil_div(size[a], block_counts[a]);
    block_counts[a] = ceil_div(size[a], block_size[a]);
    rows = block_counts[a] > 1 ? 1 : std::max<Index>((rows + size[a] / 2) / size[a], 1);
  }
  count = block_counts.numel();
}

ConvBlock ConvBlocks::block(Index number) const {
  ConvBlock result{block_size, block_size};
  for (int a = 3; a >= 0; number /= block_counts[a--]) {
    result.first[a] *= number % block_counts[a];
    result.size[a] = std::min(block_size[a], axes.data()[a].output - result.first[a]);
  }
  return result;
}

std::array<Axis, 4> ConvBlocks::output_tiles() const {
  std::array<Axis, 4> tiles{};
  for (std::size_t a = 0; a < 4; ++a) {
    const Index side = a < 2 ? 1 : tile;
    tiles[a] = {.input = outputs.begin()[a], .output = axes[a].output, .kernel = side, .stride = side};
  }
  return tiles;
}

Index start_of(const ConvBlock& block, const Shape& pitch) {
  return std::inner_product(pitch.begin(), pitch.end(), block.first.begin(), Index{0});
}

void measure_rooms(const std::array<Axis, 4>& axes, const ConvBlock& block, Index slices, kernels::Room* rooms) {
  const auto inside = [&](int a, Index i) {
    const Axis& axis = axes.data()[a];
    const Index first = (block.first[a] + i) * axis.stride - axis.before;
    const auto bits_below = [&](Index n) { return (1U << std::clamp<Index>(n, 0, axis.kernel)) - 1; };
    return bits_below(axis.input - first) & ~bits_below(-first);
  };
  const Index front = block.first[1] * axes[1].stride - axes[1].before;
  for (Index n = 0; n < block.size[0]; ++n) {
    for (Index d = front; d < front + slices; ++d) {
      for (Index h = 0; h < block.size[2]; ++h) {
        const unsigned rows = d >= 0 && d < axes[1].input ? inside(2, h) : 0;
        for (Index w = 0; w < block.size[3]; ++w) *rooms++ = {rows, inside(3, w)};
      }
    }
  }
}

Shape pixel_pitch(const Shape& size, Index channels) {
  return {size[1] * size[2] * size[3] * channels, size[2] * size[3] * channels, size[3] * channels, channels};
}

template <class T>
BlockReader<T>::BlockReader(const std::array<Axis, 4>& axes, const Shape& block_size, Index channels) : axes_(axes) {
  Shape size;
  for (const Axis& axis : axes) {
    box_.push_back((block_size[box_.size()] - 1) * axis.stride + axis.span());
    size.push_back(axis.input);
    copies_ |= axis.before > 0 || (axis.output - 1) * axis.stride + axis.span() - axis.before > axis.input;
  }
  box_.with(4, channels).numel("conv");
  box_pitch_ = pixel_pitch(box_, channels);
  array_pitch_ = pixel_pitch(size, channels);
}

template <class T>
Shape BlockReader<T>::scaled(Index Axis::*factor) const {
  Shape steps = pitch();
  // No step is longer than the box, but a stride that is never taken may be, and could overflow.
  for (int a = 0; a < 4; ++a) steps[a] *= std::min(axes_.data()[a].*factor, box_[a]);
  return steps;
}

template <class T>
const T* BlockReader<T>::read(const T* array, const ConvBlock& block, T* scratch) const {
  std::array<Index, 4> corner{};
  for (int a = 0; a < 4; ++a) corner.data()[a] = block.first[a] * axes_.data()[a].stride - axes_.data()[a].before;
  const auto pixel = [&](Index n, Index d, Index h, Index w) {
    return array + (corner[0] + n) * array_pitch_[0] + (corner[1] + d) * array_pitch_[1] +
           (corner[2] + h) * array_pitch_[2] + (corner[3] + w) * array_pitch_[3];
  };
  if (!copies_) return pixel(0, 0, 0, 0);

  const auto inside = [&](std::size_t a, Index i) { return corner[a] + i >= 0 && corner[a] + i < axes_[a].input; };
  const Index channels = box_pitch_[3];
  const Index begin = std::clamp<Index>(-corner[3], 0, box_[3]);
  const Index end = std::clamp<Index>(axes_[3].input - corner[3], begin, box_[3]);
  T* filled = scratch;  // All zeros between two rows are written at once.
  T* row = filled;
  for (Index n = 0; n < box_[0]; ++n) {
    for (Index d = 0; d < box_[1]; ++d) {
      for (Index h = 0; h < box_[2]; ++h, row += box_pitch_[2]) {
        if (!inside(0, n) || !inside(1, d) || !inside(2, h) || begin == end) continue;
        std::fill(filled, row + begin * channels, T(0));
        filled = std::copy_n(pixel(n, d, h, begin), (end - begin) * channels, row + begin * channels);
      }
    }
  }
  std::fill(filled, row, T(0));
  return scratch;
}

template <class T>
SquareReader<T>::SquareReader(const ConvBlocks& cut, const std::array<Axis, 4>& axes, Index channels,
                              kernels::Basis basis)
    : basis_(basis),
      tile_(cut.tile),
      channels_(channels),
      axes_(axes),
      pitch_(pixel_pitch({1, axes[1].input, axes[2].input, axes[3].input}, channels)),
      squares_{cut.block_size[0], (cut.block_size[1] - 1) * axes[1].stride + axes[1].span(), cut.block_size[2],
               cut.block_size[3]},
      spectrum_(cut, squares_.numel(), channels) {
  Shape steps{pitch_[0], pitch_[1], pitch_[2] * tile_, pitch_[3] * tile_};
  corners_ = offset_table(squares_, steps);
  steps = pixel_pitch(squares_, channels);
  within_ = offset_table({axes[1].kernel, channels}, {steps[1] * axes[1].dilation, 1});
  steps[1] *= std::min(axes[1].stride, squares_[1]);
  tiles_ = offset_table(cut.block_size, steps);
}

template <class T>
void SquareReader<T>::read(const T* array, const ConvBlock& block, T* spectrum) const {
  const Local<kernels::Room> rooms(squares_.numel());
  // Each slice of the depth is laid out as in a full block.
  const ConvBlock full{block.first, {block.size[0], 0, squares_[2], squares_[3]}};
  const ConvBlock& read = squares_[1] > 1 ? full : block;
  measure_rooms(axes_, read, squares_[1], rooms.data());
  Index origin = 0;
  for (int a = 0; a < 4; ++a) origin += (block.first[a] * axes_.data()[a].stride - axes_.data()[a].before) * pitch_[a];
  kernels::table<T>().transform({.basis = basis_,
                                 .tile = tile_,
                                 .count = read.size[0] * squares_[1] * read.size[2] * read.size[3],
                                 .channels = channels_,
                                 .source = {array, corners_.data(), pitch_[2], channels_, origin},
                                 .target = spectrum_.at(spectrum),
                                 .room = rooms.data()});
}

template class BlockReader<float>;
template class BlockReader<double>;
template class SquareReader<float>;
template class SquareReader<double>;

}  // namespace tarn::core
