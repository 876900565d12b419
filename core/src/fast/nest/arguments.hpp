// What the kernels of a loop nest are given.
#pragma once

#include <tarn/core/elementwise.hpp>

#include <optional>

namespace tarn::kernels {

/// A store and a load take longer than arithmetic does. So the commonest rows of binary_table.hpp, and pairs of them,
/// have kernels that also take windows where they lie, and that reduce their result or add it to memory.
struct Form {
  std::optional<core::Binary> inner{};  ///< Of the first two operands. Without it, there is only one.
  std::optional<core::Binary> outer{};  ///< Of that and the third operand.
  bool takes_exp = false;               ///< Of the result, which then cannot be reduced.
  constexpr bool operator==(const Form&) const = default;
};
inline constexpr std::array forms = [] {
  using enum core::Binary;
  return std::to_array<Form>({{},
                              {add},
                              {sub},
                              {mul},
                              {div},
                              {if_equal},
                              {squared_error},
                              {mul, add},
                              {mul, mul},
                              {sub, mul},
                              {if_equal, mul},
                              {sub, {}, true},
                              {mul, {}, true}});
}();

/// What becomes of a form's values.
enum class Sink { store, add, sum, max, min };

/// In a table of rows, it stands for one that is not in the image.
inline constexpr Index in_padding = INT64_MIN;

/// Slabs of rows, on which a form runs.
template <class T>
struct FormTile {
  struct Operand {
    T* data;
    Index slab_pitch, pitch, step;  ///< The step along a row is 1, or 0 to repeat one value.
    /// For windows, the two pitches lead to a place in this table, and that says where the row is.
    const Index* offsets;
    T fill;
    bool is_cold;  ///< It is not in the cache yet.
  };

  Operand operands[4];  ///< The last is the target.
  Index slabs, rows, columns;
  Sink sink;
  bool reduces_rows;  ///< There is a total for each column of a slab. Otherwise there is one for each row, if any.
};

/// Rows of one tap of some windows: where they start in an image and in a tile, and their size.
struct Strip {
  Index in_image, in_tile, rows, columns;
};

struct Strips {
  const Strip* list;
  Index count;
  Index image_pitch, image_step, tile_pitch, tile_step;
  bool owns_gaps;  ///< What lies between a row's elements in the image is no other thread's.
};

}  // namespace tarn::kernels
