// A convolution's input, as a method reads it for one block.
#pragma once

#include <tarn/core/allocator.hpp>

#include "fast/conv/blocks.hpp"
#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {

/// A channels-last array, and what is still to be done to it.
struct ConvInput {
  static constexpr Index near_size = 1 << 17;  ///< So many elements may still be in the second-level cache.

  ConvInput(const Array& channels_last) : x(channels_last) {}
  /// If the blocks overlap much, it is quicker to do the prologue once for all.
  ConvInput(const Array& given, const Prologue& first, const ConvBlocks& blocks)
      : x(given.in_layout(Layout::channels_last)), prologue(first) {
    if (prologue.norm == nullptr) return;
    Index pixels = 0;
    for (Index number = 0; number < blocks.count; ++number) pixels += blocks.input_pixels(blocks[number]).count;
    if (pixels * x.size(1) > 2 * x.numel()) x = std::exchange(prologue, {})(x).in_layout(Layout::channels_last);
  }

  Array x;
  Prologue prologue{};
  bool is_far = x.numel() > near_size;
};

/// The pixels under one block. After a prologue, only these exist.
template <class T>
class BlockInput {
 public:
  BlockInput(const ConvInput& input, const ConvBlocks& blocks, const ConvBlock& block) : data(input.x.data<T>()) {
    if (input.prologue.norm == nullptr && !input.is_far) return;
    const Window pixels = blocks.input_pixels(block);
    const Index channels = input.x.size(1);
    if (input.is_far) next = {data, (pixels.first + pixels.count) * channels, input.x.numel() / blocks.count};
    if (input.prologue.norm == nullptr) return;
    T* own = scratch_.emplace(pixels.count * channels).data();
    normalize_pixels(input.prologue, input.x, pixels, own);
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
