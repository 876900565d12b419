// The kernel that runs any formula over a tile. At the scalar level it is the plain loop of the formula.
#pragma once

#include "kernels/elementwise/formulas.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

// A value that repeats along a row is loaded again and again from a vector of its own, so one loop serves all steps.
template <class T, int Count, class Function>
TARN_KERNEL void map_rows(const MapTile<T>& given, double a, double b, Function function) {
  const MapTile<T> tile = given;  // A copy that stores cannot alias.
  T repeated[Count][lanes<T>];
  for (Index r = 0; r < tile.rows; ++r) {
    const T* from[Count];
    repeat<Count>([&](int i) {
      from[i] = tile.operands[i].data + r * tile.operands[i].pitch;
      if (tile.operands[i].step == 1) return;
      store(repeated[i], Vec<T>(*from[i]));
      from[i] = repeated[i];
    });
    T* to = tile.target.data + r * tile.target.pitch;
    for (Index left = tile.columns; left > 0; left -= lanes<T>, to += lanes<T>) {
      [&]<int... I>(std::integer_sequence<int, I...>) {
        store(to, function(formulas::Lanes<T>(load(from[I], left))..., a, b).lanes, left);
      }
      (std::make_integer_sequence<int, Count>{});
      repeat<Count>([&](int i) { from[i] += tile.operands[i].step * lanes<T>; });
    }
  }
}

// clang-format off
#define TARN_RUN(count, name) \
  return map_rows<T, count>(tile, formula.a, formula.b, [](auto... operands) { return formulas::name<T>(operands...); })

template <class T>
void map(const core::Formula& formula, const MapTile<T>& tile) {
  if (!formula.is_binary) {
    switch (static_cast<core::Unary>(formula.row)) {
#define TARN_UNARY(name, ...)                                      \
  case core::Unary::name:                                          \
    if (formula.column == core::Formula::value) TARN_RUN(1, name); \
    TARN_RUN(2, name##_grad);
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
    }
  }
  switch (static_cast<core::Binary>(formula.row)) {
#define TARN_BINARY_VALUE(name, ...) case core::Binary::name: TARN_RUN(2, name);
#define TARN_BINARY(name, ...)                                               \
  case core::Binary::name:                                                   \
    if (formula.column == core::Formula::value) TARN_RUN(2, name);           \
    if (formula.column == core::Formula::x_grad) TARN_RUN(3, name##_x_grad); \
    TARN_RUN(3, name##_y_grad);
#include <tarn/core/binary_table.hpp>
  }
}
// clang-format on

}  // namespace
}  // namespace tarn::kernels::TARN_LEVEL
