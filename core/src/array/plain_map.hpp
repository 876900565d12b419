// Any function of each element, as a plain loop that the compiler vectorises.
#pragma once

#include <tarn/core/compiler.hpp>

#include <tuple>

#include "array/broadcast.hpp"

namespace tarn::core {

/// An operand of a plain loop. One that repeats a value along the row is spread out, so that all loops are alike.
template <class T>
struct PlainOperand {
  static constexpr Index longest = 512;

  const T* row(Index start, Index first, Index count) {
    if (step == 1) return data + start + first;
    if (start != spread_from || count > spread_count) std::fill_n(spread, spread_count = count, data[start]);
    spread_from = start;
    return spread;
  }

  const T* data;
  Index step, spread_from = 0, spread_count = 0;
  T spread[longest];
};

template <class Out, class Function, class... In>
void plain_row(Out* TARN_RESTRICT out, Index count, Function function, const In* TARN_RESTRICT... in) {
  for (Index i = 0; i < count; ++i) out[i] = static_cast<Out>(function(in[i]...));
}

/// function(operands...) of each element. The operands are as wide as In, and `dtype` as Out.
template <class Out, class... In, class Function>
Array plain_map(std::string_view op, Operands operands, DType dtype, Function function) {
  const Broadcast common(op, operands);
  Array result = common.allocate(dtype);
  const Walk walk = common.walk(result, operands);
  auto* out = static_cast<Out*>(result.writable_bytes());
  const auto run = [&]<std::size_t... I>(const Tile& tile, std::index_sequence<I...>) {
    std::tuple<PlainOperand<In>...> in;
    ((std::get<I>(in).data = static_cast<const In*>(operands[I].bytes()), std::get<I>(in).step = walk.steps()[I + 1]),
     ...);
    walk.for_rows(tile, [&](const Offsets& at) {
      for (Index first = 0; first < tile.columns; first += PlainOperand<Out>::longest) {
        const Index count = std::min(PlainOperand<Out>::longest, tile.columns - first);
        plain_row(out + at[0] + first, count, function, std::get<I>(in).row(at[I + 1], first, count)...);
      }
    });
  };
  walk.run([&](const Tile& tile) { run(tile, std::index_sequence_for<In...>()); });
  return result;
}

}  // namespace tarn::core
