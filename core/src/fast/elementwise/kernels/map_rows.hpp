// The kernel that runs any formula over a tile.
#pragma once

#include "fast/elementwise/kernels/formulas.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A value that repeats along a row is loaded again and again from a vector of its own, so one loop serves all steps.
template <class T, int Count, bool IsLong, class Function>
TARN_INTERLEAVED TARN_KERNEL void map_rows(const MapTile<T>& given, double a, double b, Function function) {
  constexpr int together = IsLong && sizeof(T) == 4 && is_common_level ? 4 : 1;
  const MapTile<T> tile = given;  // A copy that stores cannot alias.
  T repeated[Count][lanes<T>];
  const T* from[Count];
  const auto next_vector = [&]<int... I>(Index n, std::integer_sequence<int, I...>) {
    const Vec<T> result = function(formulas::Lanes<T>(load(from[I], n))..., a, b).lanes;
    ((from[I] += tile.operands[I].step * lanes<T>), ...);
    return result;
  };
  constexpr std::make_integer_sequence<int, Count> operands;
  for (Index r = 0; r < tile.rows; ++r) {
    repeat<Count>([&](int i) {
      from[i] = tile.operands[i].data + r * tile.operands[i].pitch;
      if (tile.operands[i].step == 1) return;
      store(repeated[i], Vec<T>(*from[i]));
      from[i] = repeated[i];
    });
    T* to = tile.target.data + r * tile.target.pitch;
    Index left = tile.columns;
    for (; together > 1 && left >= together * lanes<T>; left -= together * lanes<T>, to += together * lanes<T>) {
      Vec<T> results[together];
      repeat<together>([&](int i) { results[i] = next_vector(lanes<T>, operands); });
      repeat<together>([&](int i) { store(to + i * lanes<T>, results[i]); });
    }
    for (; left > 0; left -= lanes<T>, to += lanes<T>) store(to, next_vector(left, operands), left);
  }
}

template <class T>
void where_rows(const MapTile<T>& tile) {
  map_rows<T, 3, false>(tile, 0, 0,
                        [](auto holds, auto yes, auto no, double, double) { return where(holds == 0, no, yes); });
}

// clang-format off
#define TARN_RUN(row, count, name) \
  return map_rows<T, count, core::is_long(row)>(tile, formula.a, formula.b, [](auto... in) { return formulas::name<T>(in...); })

template <class T>
void map(const core::Formula& formula, const MapTile<T>& tile) {
  if (!formula.is_binary) {
    switch (static_cast<core::Unary>(formula.row)) {
#define TARN_UNARY(name, ...)                                      \
  case core::Unary::name:                                          \
    if (formula.column == core::Formula::value) TARN_RUN(core::Unary::name, 1, name); \
    TARN_RUN(core::Unary::name, 2, name##_grad);
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
    }
  }
  switch (static_cast<core::Binary>(formula.row)) {
#define TARN_BINARY_VALUE(name, ...) case core::Binary::name: TARN_RUN(core::Binary::name, 2, name);
#define TARN_BINARY(name, ...)                                               \
  case core::Binary::name:                                                   \
    if (formula.column == core::Formula::value) TARN_RUN(core::Binary::name, 2, name);           \
    if (formula.column == core::Formula::x_grad) TARN_RUN(core::Binary::name, 3, name##_x_grad); \
    TARN_RUN(core::Binary::name, 3, name##_y_grad);
#include <tarn/core/binary_table.hpp>
  }
}
// clang-format on

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
