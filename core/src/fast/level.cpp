// One level's table. This is the only file that is compiled with that level's instruction set.
#include "fast/conv/kernels/depthwise_rows.hpp"
#include "fast/conv/kernels/winograd_transforms.hpp"
#include "fast/elementwise/kernels/blend_lanes.hpp"
#include "fast/elementwise/kernels/blend_rows.hpp"
#include "fast/elementwise/kernels/map_rows.hpp"
#include "fast/elementwise/kernels/reduce_rows.hpp"
#include "fast/elementwise/kernels/update_rows.hpp"
#include "fast/nest/kernels/forms.hpp"
#include "fast/nest/kernels/strips.hpp"
#include "fast/norm/kernels/line_rows.hpp"
#include "fast/norm/kernels/norm_rows.hpp"
#include "fast/pool/kernels/across_rows.hpp"
#include "fast/pool/kernels/by_channels.hpp"
#include "fast/pool/kernels/by_columns.hpp"
#include "fast/pool/kernels/by_taps.hpp"
#include "fast/pool/kernels/indices.hpp"
#include "fast/pool/kernels/power.hpp"
#include "fast/pool/kernels/regions.hpp"
#include "fast/product/kernels/tiles.hpp"
#include "fast/simd/transpose.hpp"

namespace tarn::kernels::TARN_LEVEL {
namespace {

template <class T>
constexpr Table<T> make_table() {
  Table<T> table{};
  table.lanes = lanes<T>;
  table.map = map<T>;
  table.where = where_rows<T>;
  table.run_form = run_form<T>;
  table.take_strips = take_strips<T>;
  table.add_strips = add_strips<T>;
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
  if constexpr (std::is_same_v<T, float> && is_common_level) {  // They are large, and a product can do their work.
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
  return table;
}

}  // namespace

// A constant, so that no code of this level runs before the CPU is known to have it.
extern constinit const Level level{TARN_LEVEL_NAME, make_table<float>(), make_table<double>()};

}  // namespace tarn::kernels::TARN_LEVEL
