#include "fast/nest/tiling.hpp"

namespace tarn::core::fast {
namespace {

constexpr Index tile_budget = 20 << 10;  // Elements of one value. A few such fit a second-level cache of 512 KB.
constexpr Index good_row = 64, least_row = 16;
constexpr Index budget_for_good_rows = 64 << 10;

Index tasks_for(Index elements) { return std::min<Index>(elements / 4096, 64); }

// How tasks that follow one another along an axis meet in an output.
struct Overlap {
  bool is_total = false;  // They all add to the same places.
  Index reach = 0;        // Else each reaches so many positions into the next one's part.
};

Overlap overlap_along(const Expression& expression, std::size_t output, Index axis) {
  std::optional<std::pair<Index, Index>> first;  // The array's axis, and the stride along it.
  Index before = 0, after = 0;
  for (const auto& [access, value] : expression.stores) {
    if (access.array != output) continue;
    const Index own = std::ranges::find(access.axes, axis) - access.axes.begin();
    if (own == access.axes.size()) return {.is_total = true};
    const bool slides = access.windows && own >= 2;
    const Axis window = slides ? access.windows->axes[static_cast<std::size_t>(own - access.spatial_axis(0))] : Axis();
    if (first && *first != std::pair(own, window.stride)) return {.is_total = true};
    first = {own, window.stride};
    before = std::max(before, window.before);
    after = std::max(after, window.span() - window.before);
  }
  return {.reach = first ? ceil_div(before + after, first->second) - 1 : 0};
}

}  // namespace

PerAxis strides_of(const Access& access, const Array& array) {
  Shape steps = array.strides();
  for (std::size_t i = 0; access.windows && i < 3; ++i) {
    if (access.spatial_axis(i) >= 2) steps[access.spatial_axis(i)] *= access.windows->axes[i].stride;
  }
  PerAxis strides{};
  for (int axis = 0; axis < steps.size(); ++axis) strides[static_cast<std::size_t>(access.axes[axis])] = steps[axis];
  strides[0] = 0;
  return strides;
}

NestTiling::NestTiling(const Expression& expression, const std::vector<PerAxis>& strides, Index granule) {
  sizes.fill(1);
  std::ranges::copy(expression.sizes, sizes.begin());
  AxisSet of_windows, taps;
  const auto note = [&](AxisSet axes, const Access& access) {
    value_axes_.push_back(axes);
    if (!access.windows) return;
    of_windows |= axes;
    taps |= set_of({access.axes[-1]});
  };
  for (const Expression::Node& node : expression.nodes) note(node.axes, node.access);
  for (const Expression::Store& store : expression.stores) note(set_of(store.access.axes), store.access);
  merge_axes(expression, strides, of_windows);
  grow_tile(expression.whole, granule);
  for (std::size_t axis = 0; axis < max_rank; ++axis) {
    if (tile[axis] > 1) order.push_back(axis);
    side_by_side[axis] = std::ranges::all_of(strides, [&](const PerAxis& steps) { return steps[axis] <= 1; });
  }
  std::stable_partition(order.begin(), order.end(), [&](std::size_t axis) { return taps[axis]; });
  if (order.size() < 2 || of_windows.any()) return;
  const std::size_t innermost = order.back();
  const bool is_short = tile[innermost] <= (expression.whole[innermost] ? good_row - least_row : least_row / 4);
  if (!is_short || innermost == cut || largest_tile() < good_row * tile[innermost]) return;
  turned = innermost;
  std::rotate(order.begin(), order.end() - 1, order.end());
}

void NestTiling::merge_axes(const Expression& expression, const std::vector<PerAxis>& strides, AxisSet of_windows) {
  auto inner = static_cast<std::size_t>(expression.sizes.size()) - 1;
  for (std::size_t outer = inner; outer-- > 1;) {
    const auto has_both_or_none = [&](AxisSet axes) { return axes[outer] == axes[inner]; };
    const auto runs_on = [&](const PerAxis& steps) { return steps[outer] == steps[inner] * sizes[inner]; };
    if (!of_windows[outer] && !of_windows[inner] && has_both_or_none(expression.whole) &&
        std::ranges::all_of(value_axes_, has_both_or_none) && std::ranges::all_of(strides, runs_on)) {
      sizes[inner] *= std::exchange(sizes[outer], 1);
    } else {
      inner = outer;
    }
  }
}

// From the innermost axis outwards, a tile takes all of each, until one is too long.
void NestTiling::grow_tile(AxisSet whole, Index granule) {
  for (std::size_t axis = 0; axis < max_rank; ++axis) tile[axis] = whole[axis] ? sizes[axis] : 1;
  Index row = 1;  // The elements that lie side by side, so far.
  for (cut = max_rank - 1; cut > 0; row *= sizes[cut--]) {
    if (whole[cut] || sizes[cut] == 1) continue;
    const Index slice = largest_tile(AxisSet().set(cut));
    const Index wanted_row = slice * good_row <= budget_for_good_rows * row ? good_row : least_row;
    const Index length = std::max(tile_budget / slice, ceil_div(wanted_row, row));
    const Index even_length = ceil_div(sizes[cut], ceil_div(sizes[cut], length));
    tile[cut] =
        std::min(sizes[cut],
                 row == 1 || even_length > 2 * good_row ? ceil_div(even_length, wanted_row) * wanted_row : even_length);
    if (tile[cut] < sizes[cut] || (granule > 0 && row * sizes[cut] > granule)) return;
  }
}

Index NestTiling::tile_elements(AxisSet axes) const {
  Index count = 1;
  for (std::size_t axis = 0; axis < max_rank; ++axis) count *= axes[axis] ? tile[axis] : 1;
  return count;
}

// Long rows start on a line of the cache, since a vector that lies on two lines takes twice as long.
NestTiling::Scratch NestTiling::scratch_for(AxisSet axes) const {
  Scratch scratch;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (!axes[*axis]) continue;
    if (*axis == order.front() && scratch.elements > 2 * good_row)
      scratch.elements = ceil_div(scratch.elements, least_row) * least_row;
    scratch.strides[*axis] = std::exchange(scratch.elements, scratch.elements * tile[*axis]);
  }
  return scratch;
}

Index NestTiling::largest_tile(AxisSet axes) const {
  Index largest = 1;
  for (const AxisSet own : value_axes_) {
    if ((own & axes) == axes) largest = std::max(largest, tile_elements(own));
  }
  return largest;
}

// From the outermost axis inwards, each is split until there are tasks enough.
NestTasks::NestTasks(const Expression& expression, const NestTiling& tiling, const std::vector<Array>& arrays)
    : lengths(tiling.sizes), elements(tiling.largest_tile()), outputs(arrays.size()) {
  counts.fill(1);
  for (std::size_t axis = 0; axis < max_rank; ++axis) elements *= ceil_div(tiling.sizes[axis], tiling.tile[axis]);
  for (std::size_t axis = 1; axis < max_rank && (count == 1 || 2 * count < tasks_for(elements) * rounds()); ++axis)
    split(axis, expression, tiling, arrays);

  const AxisSet free = set_of(order_of(Layout::planar, expression.sizes.size())) & ~expression.whole;
  std::vector<int> stores(outputs.size());
  for (const auto& [access, value] : expression.stores) {
    Output& output = outputs[access.array];
    output.is_added_to |= ++stores[access.array] > 1 || access.windows || (free & ~set_of(access.axes)).any();
    if (stores[access.array] == 1 || output.own_runs) output.own_runs = runs_in(access, arrays[access.array], tiling);
    if (output.copies > 1) output.own_runs.reset();
  }
}

void NestTasks::split(std::size_t axis, const Expression& expression, const NestTiling& tiling,
                      const std::vector<Array>& arrays) {
  const Index tiles = ceil_div(tiling.sizes[axis], tiling.tile[axis]);
  if (tiles == 1) return;
  Index parts = std::min(tiles, ceil_div(tasks_for(elements) * rounds(), count));
  Index reach = 0;
  std::vector<Output*> shared;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Overlap overlap = overlap_along(expression, i, static_cast<Index>(axis));
    reach = std::max(reach, overlap.reach);
    if (!overlap.is_total) continue;
    shared.push_back(&outputs[i]);
    parts = std::min(parts, elements / 16 / (arrays[i].numel() * outputs[i].copies));  // So that the copies stay small.
  }
  if (parts < 2 || (reach > 0 && alternating != 0)) return;
  lengths[axis] = std::max(ceil_div(tiles, parts), ceil_div(reach, tiling.tile[axis])) * tiling.tile[axis];
  counts[axis] = ceil_div(tiling.sizes[axis], lengths[axis]);
  if (counts[axis] == 1) return;
  count *= counts[axis];
  last_split = axis;
  if (reach > 0) alternating = axis;
  for (Output* output : shared) {
    output->copied.set(axis);
    output->copies *= counts[axis];
  }
}

// The axes up to the last that is split must be the array's outermost, and a task must have one place along the others.
std::optional<PerAxis> NestTasks::runs_in(const Access& access, const Array& array, const NestTiling& tiling) const {
  const AxisSet sliding = access.windows ? set_of(access.axes.sub(2, access.axes.size() - 1)) : AxisSet();
  const PerAxis strides = strides_of(access, array);
  Index spanned = strides[last_split];
  for (std::size_t axis = last_split; axis > 0; spanned *= tiling.sizes[axis--]) {
    if (tiling.sizes[axis] == 1) continue;
    if (sliding[axis] || strides[axis] != spanned || (axis < last_split && lengths[axis] > 1)) return {};
  }
  return spanned == array.numel() ? std::optional(strides) : std::nullopt;
}

PerAxis NestTasks::position(Index task) const {
  PerAxis place;
  for (std::size_t axis = max_rank; axis-- > 0; task /= counts[axis]) place[axis] = task % counts[axis];
  return place;
}

}  // namespace tarn::core::fast
