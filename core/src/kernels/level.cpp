// One level's table. This is the only file that is compiled with that level's instruction set.
#include "norm.hpp"
#include "rows.hpp"

#if TARN_VECTOR_BYTES > 0
#include "pool.hpp"
#include "pool_indices.hpp"
#include "pool_regions.hpp"
#include "power.hpp"
#include "product.hpp"
#include "transpose.hpp"
#include "winograd.hpp"
#endif

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T>
constexpr Table<T> make_table() {
  Table<T> table{};
  table.lanes = lanes<T>;
  table.unary = unary<T>;
  table.binary = binary<T>;
  table.reduce_row = reduce_row<T>;
  table.reduce_columns = reduce_columns<T>;
  table.moments = moments<T>;
  table.normalize = normalize<T>;
  table.norm_sums = norm_sums<T>;
  table.norm_grad = norm_grad<T>;
  table.sgd = sgd<T>;
  table.adam = adam<T>;
#if TARN_VECTOR_BYTES > 0
  table.copy_rows = copy_rows<T>;
  table.transpose = transpose<T>;
  table.panel_width = panel_width<T>;
  table.product = product<T>;
  table.dots = dots<T>;
  table.transform = transform<T>;
  table.pool_channels = by_channels<T>;
  table.pool_taps = by_taps<T>;
  table.pool_columns = by_columns<T>;
  table.pool_lines = by_lines<T>;
  table.pool_regions = pool_regions<T>;
  table.power_step = power_step<T>;
  table.narrow_indices = narrow_indices<T>;
  table.take = take<T>;
#endif
  return table;
}

}  // namespace

// A constant, so that no code of this level runs before the CPU is known to have it.
extern constinit const Level level{TARN_LEVEL_NAME, make_table<float>(), make_table<double>()};

}  // namespace tarn::kernels::TARN_LEVEL
