// A convolution's input, as a method reads it for one block.
#pragma once

#include <tarn/core/allocator.hpp>

#include "fast/conv/shape.hpp"
#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

/// So many elements may still be in the second-level cache, and are not worth fetching early.
inline constexpr Index near_size = 1 << 17;

/// Channels-last elements, and what is still to be done to them.
template <class T>
struct ConvInput {
  const T* data;
  const Prologue* prologue = nullptr;
};

/// An input as a caller gives it. It is put in order, and its prologue is done now if the blocks overlap much.
class ArrangedInput {
 public:
  ArrangedInput(const Array& x, const Prologue& prologue, const ConvBlocks& blocks)
      : x_(x.in_layout(Layout::channels_last)), prologue_(prologue) {
    if (prologue.norm == nullptr) return;
    const Index pixels_read = blocks.count * blocks.pixels_under(blocks[blocks.count / 2]).count;
    constexpr Index most_readings = 2;
    if (pixels_read * x.size(1) <= most_readings * x.numel()) return;
    x_ = prologue(x_).in_layout(Layout::channels_last);
    prologue_ = {};
  }

  template <class T>
  ConvInput<T> as() const {
    return {x_.data<T>(), prologue_.norm != nullptr ? &prologue_ : nullptr};
  }

 private:
  Array x_;
  Prologue prologue_;
};

/// The pixels under one block. After a prologue, only these exist.
template <class T>
class BlockInput {
 public:
  BlockInput(const ConvInput<T>& input, const ConvShape& shape, const ConvBlocks& blocks, const ConvBlock& block)
      : data(input.data) {
    const Index channels = shape.in_channels;
    const Index size = shape.input_pixels() * channels;
    if (input.prologue == nullptr && size <= near_size) return;
    const Window pixels = blocks.pixels_under(block);
    if (size > near_size) next = {data, (pixels.first + pixels.count) * channels, size / blocks.count};
    if (input.prologue == nullptr) return;
    T* own = scratch_.emplace(pixels.count * channels).data();
    normalize_pixels(*input.prologue, input.data, shape.input_pixels(), channels, pixels, own);
    data = own;
    origin = -pixels.first * channels;
  }

  /// What lies at an offset in the whole array.
  const T* at(Index offset) const { return data + (origin + offset); }

  const T* data;
  Index origin = 0;
  kernels::Upcoming<T> next;  ///< About what the next block adds, if that is worth fetching early.

 private:
  std::optional<Local<T>> scratch_;
};

}  // namespace tarn::core::fast
