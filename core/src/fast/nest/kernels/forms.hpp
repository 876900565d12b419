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

// Some rows and columns of some slabs.
template <class T>
TARN_KERNEL void run_part(const BlockKernels<T>& kernels, const FormTile<T>& tile, Span slabs, Span rows, Span columns,
                          bool merges, bool narrows) {
  bool has_table = false;
  for (const auto& operand : tile.operands) has_table |= operand.offsets != nullptr;
  for (Index column = columns.first; column < columns.end;) {
    const std::size_t number = width_number<T>(columns.end - column);
    const Index width = widths<T>[number] * lanes<T>;
    // A table cannot step along the columns, so it takes them a block at a time.
    const Index count = has_table ? 1 : std::max<Index>((columns.end - column) / width, 1);
    const bool columns_are_inner = count > 3 && !tile.reduces_rows && !narrows;
    const bool slabs_are_outer = count == 1;
    const Index row_count = rows.end - rows.first;
    for (Index slab = slabs.first; slab < (slabs_are_outer ? slabs.first + 1 : slabs.end); ++slab) {
      Blocks<T> blocks;
      for (std::size_t k = 0; k < 4; ++k) {
        const auto& from = tile.operands[k];
        const Index place = slab * from.slab_pitch + rows.first * from.pitch;
        const Index along = slabs_are_outer ? from.slab_pitch : width * from.step;
        const bool is_direct = from.offsets == nullptr;
        blocks.operands[k] = {from.data + (column * from.step + (is_direct ? place : 0)),
                              columns_are_inner ? from.pitch : along,
                              columns_are_inner ? along : from.pitch,
                              is_direct && from.step == 1,
                              is_direct ? nullptr : from.offsets + place,
                              &from.fill,
                              from.is_cold};
      }
      blocks.outer = columns_are_inner ? row_count : slabs_are_outer ? slabs.end - slabs.first : count;
      blocks.inner = columns_are_inner ? count : row_count;
      blocks.filled = columns.end - column;
      blocks.merges = merges;
      blocks.narrows = narrows;
      kernels[number](blocks);
    }
    column += count * width;
  }
}

// Lane r gets the total of vector r. The R vectors first come to share one, which is then folded for all at once.
template <Sink Reduction, class T, int R, Index Size = 1>
Vec<T> fold_each(Vec<T> (&rows)[R]) {
  if constexpr (Size >= lanes<T>) {
    return rows[0];
  } else {
    if constexpr (Size >= R) rows[0] = merged<Reduction>(rows[0], shuffle<partner<Size>>(rows[0], rows[0]));
    repeat<R / Size / 2>([&](auto i) {
      const Vec<T> a = rows[2 * i], b = rows[2 * i + 1];
      rows[i] = merged<Reduction>(shuffle<trade<T, Size, 0>>(a, b), shuffle<trade<T, Size, 1>>(a, b));
    });
    return fold_each<Reduction, T, R, 2 * Size>(rows);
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
      tile.operands[3] = {vectors, 0, lanes<T>, 0, nullptr, 0, false};
      for (Index first = 0; first < tile.columns; first += run) {
        const Index end = std::min(tile.columns, first + run);
        const Index second = std::min(end, first + widths<T>[width_number<T>(end - first)] * lanes<T>);
        run_part(kernels, tile, {0, 1}, {0, count}, {first, second}, false, true);
        run_part(kernels, tile, {0, 1}, {0, count}, {second, end}, true, true);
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
    run_part(tile.reduces_rows ? kernels.totals : kernels.each, tile, {0, tile.slabs}, rows, {0, tile.columns}, merges,
             false);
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
