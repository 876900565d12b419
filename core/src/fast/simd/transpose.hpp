// Copies of rows, and matrix transposition, a square of lanes x lanes at a time.
#pragma once

#include "fast/simd/vector.hpp"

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
constexpr Index trade(Index lane) {
  return (lane & ~Size) + Odd * Size + ((lane & Size) != 0 ? lanes<T> : 0);
}

// Transposes each N x N square of N vectors, where N is the lanes of a group or of a whole vector.
template <class T, int N = lanes<T>, Index Size = 1>
void transpose_square(Vec<T> (&rows)[N]) {
  if constexpr (Size < N) {
    Vec<T> next[N];
    repeat<N>([&](auto i) {
      if constexpr (Size < group<T>) {  // Transpose each small square of groups, and then trade whole squares.
        constexpr Index first = i - i % group<T> + i % group<T> / 2;
        next[i] = shuffle<zip<T, i % 2>>(rows[first], rows[first + group<T> / 2]);
      } else {
        next[i] = shuffle<trade<T, Size, i / Size % 2>>(rows[i & ~Size], rows[i | Size]);
      }
    });
    repeat<N>([&](int i) { rows[i] = next[i]; });
    transpose_square<T, N, 2 * Size>(rows);
  }
}

template <class T>
TARN_KERNEL void copy_rows(Rows<const T> source, Index rows, Index columns, Rows<T> target) {
  for (Index r = 0; r < rows; ++r, source.data += source.pitch, target.data += target.pitch) {
    for (Index c = 0; c < columns; c += lanes<T>) store(target.data + c, load(source.data + c), columns - c);
  }
}

template <class T>
TARN_KERNEL void fill_rows(Rows<const T> values, Index rows, Index columns, Rows<T> target) {
  for (Index r = 0; r < rows; ++r, values.data += values.pitch, target.data += target.pitch)
    for_vectors<T>(columns, [&, value = Vec<T>(*values.data)](Index c, Index n) { store(target.data + c, value, n); });
}

template <class T>
constexpr Index reversed(Index lane) {
  return lanes<T> - 1 - lane;
}

template <class T>
TARN_KERNEL void reverse_rows(Rows<const T> last, Index rows, Index columns, Rows<T> target) {
  for (Index r = 0; r < rows; ++r, last.data += last.pitch, target.data += target.pitch) {
    if (columns < lanes<T>) std::reverse_copy(last.data + 1 - columns, last.data + 1, target.data);
    // The last vector may overlap the one before.
    for (Index next = 0; next < columns && columns >= lanes<T>; next += lanes<T>) {
      const Index c = std::min(next, columns - lanes<T>);
      const Vec<T> values = load(last.data + 1 - c - lanes<T>);
      store(target.data + c, shuffle<reversed<T>>(values, values));
    }
  }
}

// Step `Step` in putting vector `Out` together from K others: it takes the lanes that come from vector `Step`.
template <class T, Index K, bool Interleaves, Index Out, Index Step>
constexpr Index merge(Index lane) {
  const Index at = Interleaves ? Out * lanes<T> + lane : lane * K + Out;
  const Index vector = Interleaves ? at % K : at / lanes<T>;
  const Index place = Interleaves ? at / K : at % lanes<T>;
  return vector == Step ? lanes<T> + place : Step == 1 ? place : lane;
}

// A matrix of only K columns or rows, as the colours of an image give, whose other form is contiguous.
template <class T, int K, bool Interleaves>
void transpose_narrow(Rows<const T> source, Index count, Rows<T> target) {
  for (Index i = 0; i < count; i += lanes<T>) {
    const Index left = count - i;
    Vec<T> in[K];
    repeat<K>([&](int k) {
      in[k] = load(source.data + (Interleaves ? k * source.pitch + i : std::min(i * K + k * lanes<T>, count * K)));
    });
    repeat<K>([&](auto out) {
      Vec<T> v = in[0];
      repeat<K - 1>([&](auto k) { v = shuffle<merge<T, K, Interleaves, decltype(out)::value, k + 1>>(v, in[k + 1]); });
      if (!Interleaves) return store(target.data + out * target.pitch + i, v, left);
      if (left * K > out * lanes<T>) store(target.data + i * K + out * lanes<T>, v, left * K - out * lanes<T>);
    });
  }
}

template <class T>
TARN_KERNEL void transpose(Rows<const T> source, Index rows, Index columns, Rows<T> target) {
  bool is_done = false;
  repeat<4>([&](auto i) {
    constexpr int narrow = i + 2;
    const bool splits = columns == narrow && source.pitch == narrow;
    const bool interleaves = rows == narrow && target.pitch == narrow;
    if (is_done || source.offsets != nullptr || target.offsets != nullptr || (!splits && !interleaves)) return;
    splits ? transpose_narrow<T, narrow, false>(source, rows, target)
           : transpose_narrow<T, narrow, true>(source, columns, target);
    is_done = true;
  });
  if (is_done) return;

  constexpr Index side = lanes<T>;
  constexpr Index band = 16 * side;  // So many columns at a time, that the target's open lines stay in the cache.
  for (Index first = 0; first < columns; first += band) {
    for (Index r = 0; r < rows; r += side) {
      const T* from[side];
      repeat<side>([&](int i) {
        const Index row = std::min(r + i, rows - 1);
        from[i] = source.data + (source.offsets != nullptr ? source.offsets[row] : row * source.pitch);
      });
      for (Index c = first; c < std::min(first + band, columns); c += side) {
        Vec<T> square[side];
        repeat<side>([&](int i) { square[i] = load(from[i] + c); });
        transpose_square<T>(square);
        if (c + side <= columns && r + side <= rows && target.offsets == nullptr) {
          repeat<side>([&](int i) { store(target.data + (c + i) * target.pitch + r, square[i]); });
          continue;
        }
        repeat<side>([&](int i) {
          if (c + i >= columns) return;
          const Index start = target.offsets != nullptr ? target.offsets[c + i] : (c + i) * target.pitch;
          if (start >= 0) store(target.data + start + r, square[i], rows - r);
        });
      }
    }
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
