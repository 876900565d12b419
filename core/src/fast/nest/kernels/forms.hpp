// Runs a form on a tile, by cutting that into loops over blocks. The inner loop should be a long one.
#pragma once

#include "fast/nest/kernels/form_blocks.hpp"
#include "fast/simd/transpose.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// The vectors in a block, from the widest to the narrowest. To keep programs small, float64 goes a vector at a time.
template <class T>
constexpr int widest = sizeof(T) == 4 && is_common_level ? std::min<int>(64 / lanes<T>, 8) : 1;
template <class T>
constexpr std::array<int, 3> widths{widest<T>, std::max(widest<T> / 2, 1), 1};

// Of the widest block that some columns fill, or of the narrowest.
template <class T>
std::size_t width_number(Index columns) {
  return columns >= widths<T>[0] * lanes<T> ? 0 : columns >= widths<T>[1] * lanes<T> ? 1 : 2;
}

// A long sum stays accurate if it goes by runs of so many terms.
inline constexpr Index run_length = 128;

// A form's kernel for each width.
template <class T>
using BlockKernels = std::array<void (*)(const Blocks<T>&), 3>;

struct Span {
  Index first, end;
};

// Some rows and columns of all slabs. Of those three loops, a kernel runs the inner two.
template <class T>
TARN_KERNEL void run_part(const BlockKernels<T>& kernels, const FormTile<T>& tile, Span rows, Span columns, bool merges,
                          bool narrows) {
  enum Loop : std::size_t { of_slabs, of_rows, of_blocks };
  bool has_table = false;
  for (const auto& operand : tile.operands) has_table |= operand.offsets != nullptr;
  for (Index column = columns.first; column < columns.end;) {
    const std::size_t number = width_number<T>(columns.end - column);
    const Index width = widths<T>[number] * lanes<T>;
    // A table cannot step along the columns, so it takes them a block at a time.
    const Index count = has_table ? 1 : std::max<Index>((columns.end - column) / width, 1);
    const Index counts[]{tile.slabs, rows.end - rows.first, count};
    const bool streams = count > 3 && !tile.reduces_rows && !narrows;
    const Loop inner = streams ? of_blocks : of_rows;
    const Loop outer = streams ? of_rows : count > 1 ? of_blocks : of_slabs;

    for (Index slab = 0; slab < (outer == of_slabs ? 1 : tile.slabs); ++slab) {
      const auto operand = [&](const typename FormTile<T>::Operand& from) -> typename Blocks<T>::Operand {
        const Index strides[]{from.slab_pitch, from.pitch, width * from.step};
        const Index row = slab * from.slab_pitch + rows.first * from.pitch;
        const bool is_listed = from.offsets != nullptr;
        return {.data = from.data + (column * from.step + (is_listed ? 0 : row)),
                .outer = strides[outer],
                .inner = strides[inner],
                .is_plain = !is_listed && from.step == 1,
                .offsets = is_listed ? from.offsets + row : nullptr,
                .fill = &from.fill,
                .is_cold = from.is_cold};
      };
      const auto& all = tile.operands;
      kernels[number]({.operands = {operand(all[0]), operand(all[1]), operand(all[2]), operand(all[3])},
                       .outer = counts[outer],
                       .inner = counts[inner],
                       .filled = columns.end - column,
                       .merges = merges,
                       .narrows = narrows});
    }
    column += count * width;
  }
}

// Lane r gets the total of vector r. In each round, two vectors are halved and come to share one.
template <Sink Reduction, class T, Index Size = 1>
Vec<T> fold_each(Vec<T> (&rows)[lanes<T>]) {
  if constexpr (Size == lanes<T>) {
    return rows[0];
  } else {
    repeat<lanes<T> / Size / 2>([&](auto i) {
      const Vec<T> a = rows[2 * i], b = rows[2 * i + 1];
      rows[i] = merged<Reduction>(shuffle<trade<T, Size, 0>>(a, b), shuffle<trade<T, Size, 1>>(a, b));
    });
    return fold_each<Reduction, T, 2 * Size>(rows);
  }
}

// From a vector for each row to a number for each.
template <class T, Sink Reduction>
TARN_KERNEL void fold_rows(const T* vectors, Index count, Rows<T> target, bool merges) {
  constexpr int together = lanes<T>;
  for (Index top = 0; top < count; top += together) {
    Vec<T> rows[together];
    repeat<together>([&](auto r) { rows[r] = load(vectors + std::min(top + r, count - 1) * lanes<T>); });
    Vec<T> totals = fold_each<Reduction, T>(rows);
    T* const to = target.data + top * target.pitch;
    const Index filled = std::min<Index>(count - top, together);
    if (target.pitch == 1) {
      put_block<Reduction, T, 1>({totals}, to, filled, merges);
      continue;
    }
    for (Index r = 0; r < filled; ++r)
      put_block<Reduction, T, 1>({Vec<T>(to_native(totals)[r])}, to + r * target.pitch, 1, merges);
  }
}

// Each row is first narrowed to one vector.
template <class T, Sink Reduction>
TARN_KERNEL void reduce_along_rows(const BlockKernels<T>& kernels, const FormTile<T>& given) {
  constexpr Index most_rows = 64, run = run_length * widest<T> * lanes<T>;
  alignas(64) T vectors[most_rows * lanes<T>];
  const auto& target = given.operands[3];
  for (Index slab = 0; slab < given.slabs; ++slab) {
    for (Index top = 0; top < given.rows; top += most_rows) {
      const Index count = std::min(most_rows, given.rows - top);
      FormTile<T> tile = given;
      for (auto& operand : tile.operands) {
        const Index place = slab * operand.slab_pitch + top * operand.pitch;
        if (operand.offsets != nullptr) operand.offsets += place;
        if (operand.offsets == nullptr) operand.data += place;
      }
      tile.slabs = 1;
      tile.operands[3] = {vectors, 0, lanes<T>, 0, nullptr, 0, false};
      for (Index first = 0; first < tile.columns; first += run) {
        const Index end = std::min(tile.columns, first + run);
        const Index second = std::min(end, first + widths<T>[width_number<T>(end - first)] * lanes<T>);
        run_part(kernels, tile, {0, count}, {first, second}, false, true);
        run_part(kernels, tile, {0, count}, {second, end}, true, true);
        fold_rows<T, Reduction>(vectors, count,
                                {target.data + slab * target.slab_pitch + top * target.pitch, target.pitch}, first > 0);
      }
    }
  }
}

template <class T>
struct FormKernels {
  BlockKernels<T> each, totals;
};

template <class T, std::size_t Number, Sink Reduction = Sink::sum>
constexpr FormKernels<T> kernels_for() {
  FormKernels<T> made{};
  [&]<std::size_t... W>(std::index_sequence<W...>) {
    made.each = {put_blocks<T, Number, widths<T>[W], Reduction>...};
    if constexpr (!forms[Number].takes_exp) made.totals = {put_totals<T, Number, widths<T>[W], Reduction>...};
  }
  (std::make_index_sequence<3>());
  return made;
}

template <class T, Sink Reduction>
void run_form_with(const FormKernels<T>& kernels, const FormTile<T>& tile) {
  if (tile.sink >= Sink::sum && !tile.reduces_rows) return reduce_along_rows<T, Reduction>(kernels.each, tile);
  const Index run = tile.reduces_rows ? run_length : tile.rows;
  for (Index top = 0; top < tile.rows; top += run) {
    const Span rows{top, std::min(top + run, tile.rows)};
    const bool merges = top > 0 || tile.sink == Sink::add;
    run_part(tile.reduces_rows ? kernels.totals : kernels.each, tile, rows, {0, tile.columns}, merges, false);
  }
}

// Only a plain value has a maximum or a minimum.
template <class T>
TARN_KERNEL void run_form(std::size_t number, const FormTile<T>& tile) {
  static constexpr auto all = []<std::size_t... Number>(std::index_sequence<Number...>) {
    return std::array{kernels_for<T, Number>()...};
  }
  (std::make_index_sequence<forms.size()>());
  if (tile.sink == Sink::max) return run_form_with<T, Sink::max>(kernels_for<T, 0, Sink::max>(), tile);
  if (tile.sink == Sink::min) return run_form_with<T, Sink::min>(kernels_for<T, 0, Sink::min>(), tile);
  run_form_with<T, Sink::sum>(all[number], tile);
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
