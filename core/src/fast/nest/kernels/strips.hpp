// Copies the taps of a tile's windows out of an image, and adds their gradients back.
#pragma once

#include "fast/simd/rearrange.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Calls row(where it starts in the image, and in the tile, its length) for each row of each strip.
template <class Image, class Tile, class Row>
void for_strip_rows(const Strips& strips, Image* image, Tile* tile, Row row) {
  for (Index s = 0; s < strips.count; ++s) {
    const Strip strip = strips.list[s];
    for (Index r = 0; r < strip.rows; ++r)
      row(image + (strip.in_image + r * strips.image_pitch), tile + (strip.in_tile + r * strips.tile_pitch),
          strip.columns);
  }
}

template <class T>
TARN_KERNEL void take_strips(Strips strips, const T* image, T* tile) {
  const auto each_row = [&](auto row) { for_strip_rows(strips, image, tile, row); };
  if (strips.tile_step == 1 && strips.image_step == 1) {
    return each_row([](const T* from, T* to, Index length) {
      for_vectors<T>(length, [&](Index i, Index n) { store(to + i, load(from + i), n); });
    });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (strips.tile_step == 1 && strips.image_step == 2) {
      return each_row([](const T* from, T* to, Index length) {
        for_vectors<T>(length, [&](Index i, Index n) {
          Vec<T> even, odd;
          load_pairs(from + 2 * i, even, odd);
          store(to + i, even, n);
        });
      });
    }
  }
  each_row([&](const T* from, T* to, Index length) {
    for (Index i = 0; i < length; ++i) to[i * strips.tile_step] = from[i * strips.image_step];
  });
}

template <class T>
TARN_KERNEL void add_strips(Strips strips, const T* tile, T* image) {
  const auto each_row = [&](auto row) { for_strip_rows(strips, image, tile, row); };
  const auto add = [](T* to, Vec<T> terms, Index n) { store(to, load(to, n) + terms, n); };
  if (strips.tile_step == 1 && strips.image_step == 1) {
    return each_row([&](T* to, const T* from, Index length) {
      for_vectors<T>(length, [&](Index i, Index n) { add(to + i, load(from + i), n); });
    });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (strips.tile_step == 1 && strips.image_step == 2 && strips.owns_gaps) {
      return each_row([&](T* to, const T* from, Index length) {
        for_vectors<T>(length, [&](Index i, Index n) {
          const Vec<T> terms = load(from + i), zero(0);
          const Index spanned = 2 * n - 1;
          add(to + 2 * i, shuffle<interleaved<0>>(terms, zero), spanned);
          if (spanned > lanes<T>) add(to + 2 * i + lanes<T>, shuffle<interleaved<1>>(terms, zero), spanned - lanes<T>);
        });
      });
    }
  }
  each_row([&](T* to, const T* from, Index length) {
    for (Index i = 0; i < length; ++i) to[i * strips.image_step] += from[i * strips.tile_step];
  });
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
