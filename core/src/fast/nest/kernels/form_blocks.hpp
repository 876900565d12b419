// The innermost loops of arguments.hpp's forms. They go by blocks of U vectors that lie side by side.
#pragma once

#include "fast/elementwise/kernels/formulas.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// The processor does not look beyond a page of memory by itself.
template <class T>
constexpr Index page = 4096 / sizeof(T);

// Two loops over blocks. Each may run along the slabs, the rows or the columns of a tile.
template <class T>
struct Blocks {
  struct Operand {
    T* data;
    Index outer, inner;    // Strides.
    bool is_plain;         // It has a vector at each place, and needs no table.
    const Index* offsets;  // As in a FormTile.
    const T* fill;
    bool is_cold;
  };

  Operand operands[4];  // The last is the target.
  Index outer, inner;   // Counts.
  Index filled;         // The lanes in use, if U is 1.
  bool merges;          // With what the target holds.
  bool narrows;         // The vectors of a block are merged into one.
};

template <Sink Reduction, class V>
V merged(V a, V b) {
  return Reduction == Sink::max ? maximum(a, b) : Reduction == Sink::min ? minimum(a, b) : a + b;
}
template <Sink Reduction, class T>
constexpr T neutral = Reduction == Sink::max   ? -infinity<T>
                      : Reduction == Sink::min ? infinity<T>
                                               : 0;

template <core::Binary Row, class T>
Vec<T> row_of(formulas::Lanes<T> x, formulas::Lanes<T> y) {
  using enum core::Binary;
  if (Row == add) return formulas::add(x, y).lanes;
  if (Row == sub) return formulas::sub(x, y).lanes;
  if (Row == mul) return formulas::mul(x, y).lanes;
  if (Row == div) return formulas::div(x, y).lanes;
  return (Row == if_equal ? formulas::if_equal(x, y) : formulas::squared_error(x, y)).lanes;
}

// Goes through the inner loop, and calls use(its count so far, the form's values) for each block.
template <class T, std::size_t Number, int U, class Use>
void compute_blocks(const Blocks<T>& blocks, Index outer, Use use) {
  constexpr Form form = forms[Number];
  constexpr int count = form.outer ? 3 : form.inner ? 2 : 1;
  const Index filled = U == 1 ? blocks.filled : lanes<T>;
  Index places[count];
  repeat<count>([&](auto k) { places[k] = outer * blocks.operands[k].outer; });
  for (Index i = 0; i < blocks.inner; ++i) {
    Vec<T> values[U];
    const auto with_operand = [&](auto k, auto function) {
      const auto& operand = blocks.operands[k];
      Index place = std::exchange(places[k], places[k] + operand.inner);
      const bool is_row =
          operand.is_plain || (operand.offsets != nullptr && (place = operand.offsets[place]) != in_padding);
      if (is_row) [[likely]] {
        if (U > 1 && operand.is_cold) prefetch<U>(operand.data, place + page<T>);
        repeat<U>([&](auto u) { values[u] = function(values[u], load(operand.data + place + u * lanes<T>, filled)); });
      } else {
        const Vec<T> x(operand.offsets != nullptr ? *operand.fill : operand.data[place]);
        repeat<U>([&](auto u) { values[u] = function(values[u], x); });
      }
    };
    with_operand(0, [](const Vec<T>&, Vec<T> x) { return x; });
    if constexpr (count > 1) with_operand(1, [](Vec<T> v, Vec<T> x) { return row_of<*forms[Number].inner, T>(v, x); });
    if constexpr (count > 2) with_operand(2, [](Vec<T> v, Vec<T> x) { return row_of<*forms[Number].outer, T>(v, x); });
    if constexpr (form.takes_exp) repeat<U>([&](auto u) { values[u] = exponential(values[u]); });
    use(i, values);
  }
}

template <Sink Reduction, class T, int U>
void put_block(const Vec<T> (&values)[U], T* to, Index filled, bool merges) {
  if (!merges) return repeat<U>([&](auto u) { store(to + u * lanes<T>, values[u], filled); });
  repeat<U>(
      [&](auto u) { store(to + u * lanes<T>, merged<Reduction>(load(to + u * lanes<T>, filled), values[u]), filled); });
}

// Each block goes to the target.
template <class T, std::size_t Number, int U, Sink Reduction>
TARN_INTERLEAVED TARN_KERNEL void put_blocks(const Blocks<T>& given) {
  const Blocks<T> blocks = given;  // A copy that stores cannot alias.
  const auto& target = blocks.operands[3];
  const Index filled = U == 1 ? blocks.filled : lanes<T>;
  for (Index outer = 0; outer < blocks.outer; ++outer) {
    compute_blocks<T, Number, U>(blocks, outer, [&](Index inner, Vec<T>(&values)[U]) {
      Index place = outer * target.outer + inner * target.inner;
      if (blocks.narrows) {
        repeat<U - 1>([&](auto u) { values[0] = merged<Reduction>(values[0], values[u + 1]); });
        return put_block<Reduction, T, 1>({first_lanes(values[0], filled, neutral<Reduction, T>)}, target.data + place,
                                          lanes<T>, blocks.merges);
      }
      if (U > 1 && target.is_cold) prefetch<U>(target.data, place + page<T>);
      if (target.offsets == nullptr || (place = target.offsets[place]) != in_padding)
        put_block<Reduction>(values, target.data + place, filled, blocks.merges);
    });
  }
}

// The total of each inner loop does.
template <class T, std::size_t Number, int U, Sink Reduction>
TARN_KERNEL void put_totals(const Blocks<T>& given) {
  const Blocks<T> blocks = given;
  const auto& target = blocks.operands[3];
  for (Index outer = 0; outer < blocks.outer; ++outer) {
    Vec<T> totals[U];
    repeat<U>([&](auto u) { totals[u] = Vec<T>(neutral<Reduction, T>); });
    compute_blocks<T, Number, U>(blocks, outer, [&](Index, Vec<T>(&values)[U]) {
      repeat<U>([&](auto u) { totals[u] = merged<Reduction>(totals[u], values[u]); });
    });
    put_block<Reduction>(totals, target.data + outer * target.outer, U == 1 ? blocks.filled : lanes<T>, blocks.merges);
  }
}

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
