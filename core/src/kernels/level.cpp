// One level's table. This is the only file that is compiled with that level's instruction set.
#include "kernels/elementwise/blend_rows.hpp"
#include "kernels/elementwise/line_rows.hpp"
#include "kernels/elementwise/map_rows.hpp"
#include "kernels/elementwise/reduce_rows.hpp"
#include "kernels/elementwise/update_rows.hpp"

#if TARN_VECTOR_BYTES > 0
#include "kernels/elementwise/blend_lanes.hpp"
#include "kernels/elementwise/norm_rows.hpp"
#include "kernels/pool/across_rows.hpp"
#include "kernels/pool/by_channels.hpp"
#include "kernels/pool/by_columns.hpp"
#include "kernels/pool/by_taps.hpp"
#include "kernels/pool/indices.hpp"
#include "kernels/pool/power.hpp"
#include "kernels/pool/regions.hpp"
#include "kernels/product/depthwise.hpp"
#include "kernels/product/tiles.hpp"
#include "kernels/product/winograd.hpp"
#include "kernels/simd/transpose.hpp"
#endif

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T>
constexpr Table<T> make_table() {
  Table<T> table{};
  table.lanes = lanes<T>;
  table.map = map<T>;
  table.reduce_rows = reduce_rows<T>;
  table.reduce_columns = reduce_columns<T>;
  table.softmax = softmax<T>;
  table.softmax_grad = softmax_grad<T>;
  table.layer_norm = layer_norm<T>;
  table.layer_norm_grad = layer_norm_grad<T>;
  table.rank = rank<T>;
  table.blend_rows = blend_rows<T>;
  table.sample = sample<T>;
  table.sample_grad = sample_grad<T>;
  table.sgd = sgd<T>;
  table.adam = adam<T>;
#if TARN_VECTOR_BYTES > 0
  table.moments = moments<T>;
  table.normalize = normalize<T>;
  table.norm_sums = norm_sums<T>;
  table.norm_grad = norm_grad<T>;
  table.copy_rows = copy_rows<T>;
  table.fill_rows = fill_rows<T>;
  table.reverse_rows = reverse_rows<T>;
  table.blend_lanes = blend_lanes<T>;
  table.transpose = transpose<T>;
  table.panel_width = panel_width<T>;
  table.product = product<T>;
  table.dots = dots<T>;
  table.transform = transform<T>;
  if constexpr (std::is_same_v<T, float>) {  // They are large, and a product can do their work.
    table.depthwise = depthwise<T>;
    table.depthwise_weight_grad = depthwise_weight_grad<T>;
  }
  table.by_channels = by_channels<T>;
  table.by_taps = by_taps<T>;
  table.by_columns = by_columns<T>;
  table.across_rows = across_rows<T>;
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
