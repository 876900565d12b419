// Matrix transposition, a square of lanes x lanes at a time.
#pragma once

#include "simd.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// Shuffles within 16 bytes are the cheap ones.
template <class T>
constexpr Index group = 16 / sizeof(T);

// Interleaves the low or high halves of each group of two vectors.
template <class T, Index High>
constexpr Index zip(Index lane) {
  const Index within = lane % group<T>;
  return lane - within + High * group<T> / 2 + within / 2 + within % 2 * lanes<T>;
}

// Takes the even or odd runs of Size lanes, from two vectors in turn.
template <class T, Index Size, Index Odd>
constexpr Index trade(Index lane) { return (lane & ~Size) + Odd * Size + ((lane & Size) != 0 ? lanes<T> : 0); }

template <class T, Index Size = 1>
void transpose_square(Vec<T> (&rows)[lanes<T>]) {
  if constexpr (Size < lanes<T>) {
    Vec<T> next[lanes<T>];
    repeat<lanes<T>>([&](auto i) {
      if constexpr (Size < group<T>) {  // Transpose each small square of groups, and then trade whole squares.
        constexpr Index first = i - i % group<T> + i % group<T> / 2;
        next[i] = shuffle<zip<T, i % 2>>(rows[first], rows[first + group<T> / 2]);
      } else {
        next[i] = shuffle<trade<T, Size, i / Size % 2>>(rows[i & ~Size], rows[i | Size]);
      }
    });
    repeat<lanes<T>>([&](int i) { rows[i] = next[i]; });
    transpose_square<T, 2 * Size>(rows);
  }
}

template <class T>
T* row_of(const Rows<T>& rows, Index i) { return rows.data + (rows.offsets != nullptr ? rows.offsets[i] : i * rows.pitch); }

template <class T>
TARN_KERNEL void copy_rows(Rows<const T> source, Index rows, Index columns, Rows<T> target) {
  if (source.pitch == columns && target.pitch == columns) columns *= std::exchange(rows, 1);
  for (Index r = 0; r < rows; ++r, source.data += source.pitch, target.data += target.pitch) {
    for (Index c = 0; c < columns; c += lanes<T>) store(target.data + c, load(source.data + c), columns - c);
  }
}

// From is T or Cell<T>, whose bits pass through vectors of T untouched.
template <class T, class From, class To>
TARN_KERNEL void transpose(Rows<const From> source, Index rows, Index columns, Rows<To> target) {
  constexpr Index side = lanes<T>;
  const auto put = [](To* to, Vec<T> v, Index n) { store(to, from_bits<From>(v.data), n); };
  // The outer loop takes the side whose rows lie far apart, so that only a few cache lines of it are open at once.
  if (target.offsets == nullptr && (source.offsets != nullptr || source.pitch >= target.pitch)) {
    for (Index r = 0; r < rows; r += side) {
      const From* from[side];
      repeat<side>([&](int i) { from[i] = row_of(source, std::min(r + i, rows - 1)); });
      for (Index c = 0; c < columns; c += side) {
        Vec<T> square[side];
        repeat<side>([&](int i) { square[i] = from_bits<T>(load(from[i] + c).data); });
        transpose_square<T>(square);
        To* to = target.data + c * target.pitch + r;
        if (c + side <= columns && r + side <= rows) [[likely]] {
          repeat<side>([&](int i) { put(to + i * target.pitch, square[i], side); });
        } else {
          repeat<side>([&](int i) {
            if (c + i < columns) put(to + i * target.pitch, square[i], rows - r);
          });
        }
      }
    }
    return;
  }
  for (Index c = 0; c < columns; c += side) {
    To* to[side];
    repeat<side>([&](int i) { to[i] = row_of(target, std::min(c + i, columns - 1)); });
    for (Index next = 0; next < rows; next += side) {
      const Index r = std::max<Index>(std::min(next, rows - side), 0);  // The last square overlaps the one before.
      const From* from = source.data + r * source.pitch + c;
      Vec<T> square[side];
      if (c + side <= columns && side <= rows) [[likely]] {
        repeat<side>([&](int i) { square[i] = from_bits<T>(load(from + i * source.pitch).data); });
        transpose_square<T>(square);
        repeat<side>([&](int i) { put(to[i] + r, square[i], side); });
      } else {
        repeat<side>([&](int i) { square[i] = from_bits<T>(load(from + std::min<Index>(i, rows - 1) * source.pitch).data); });
        transpose_square<T>(square);
        repeat<side>([&](int i) {
          if (c + i < columns) put(to[i] + r, square[i], rows);
        });
      }
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
