#include "fast/nest/window_walk.hpp"

namespace tarn::core::fast {

WindowWalk::WindowWalk(const Access& access, const Array& image, const NestTiling& tiling,
                       const NestTiling::Scratch& tile, bool with_table)
    : fill(access.windows.value().fill),
      has_table(with_table),
      tile_elements(tile.elements),
      image_strides_(strides_of(access, image)),
      tile_strides_(tile.strides) {
  tap_stride_ = tile.strides[static_cast<std::size_t>(access.axes[-1])];
  for (std::size_t i = 0; i < 3; ++i) {
    const int own = access.spatial_axis(i);
    spatial_[i] = {access.windows.value().axes[i], own < 2 ? 0 : static_cast<std::size_t>(access.axes[own]),
                   own < 2 ? 0 : image.strides()[own]};
  }
  const AxisSet spanned = set_of(access.axes.without(-1));
  std::ranges::copy_if(tiling.order, std::back_inserter(axes_), [&](std::size_t axis) { return spanned[axis]; });
  while (axes_.size() < 2) axes_.insert(axes_.begin(), 0);
}

const WindowWalk::Taps& WindowWalk::taps_at(const PerAxis& at, const PerAxis& lengths, Recent& recent) const {
  std::array<Index, 7> place{};
  for (std::size_t i = 0; i < 3; ++i) {
    const auto& [windows, axis, step] = spatial_[i];
    const Index first = at[axis] * windows.stride - windows.before;
    const Index end = first + (lengths[axis] - 1) * windows.stride + windows.span();
    place[2 * i] = std::max<Index>(-first, 0);
    place[2 * i + 1] = std::max<Index>(end - windows.input, 0);
  }
  const bool has_padding = place != std::array<Index, 7>{};
  for (const std::size_t axis : axes_) place.back() += lengths[axis];  // Only one of them varies.
  if (const auto known = std::ranges::find(recent.taps, place, &Taps::made_for); known != recent.taps.end())
    return *known;
  Taps& taps = recent.taps[recent.made++ % recent.taps.size()];
  taps.made_for = place;
  taps.has_padding = has_padding;
  taps.strips.clear();
  taps.table.assign(has_table ? static_cast<std::size_t>(tile_elements) : 0, kernels::in_padding);
  add_taps(0, at, {lengths, 0, 0}, 0, taps);
  return taps;
}

kernels::Strips WindowWalk::strips_of(const Taps& taps) const {
  const std::size_t rows = axes_.end()[-2], columns = axes_.back();
  return {taps.strips.data(),
          std::ssize(taps.strips),
          image_strides_[rows],
          image_strides_[columns],
          tile_strides_[rows],
          tile_strides_[columns],
          columns == spatial_[2].axis && spatial_[2].step == 1};
}

// Goes through the taps along one spatial axis, and narrows the box to the windows in which each is inside the image.
void WindowWalk::add_taps(std::size_t spatial, const PerAxis& at, const Box& box, Index tap, Taps& taps) const {
  if (spatial == 3) return add_box(0, box.lengths, box.in_image, box.in_tile + tap * tap_stride_, taps);
  const auto& [windows, axis, step] = spatial_[spatial];
  for (Index k = 0; k < windows.kernel; ++k) {
    const Index shift = k * windows.dilation - windows.before;
    const Index start = at[axis] * windows.stride + shift;
    const Index first = std::max<Index>(ceil_div(-start, windows.stride), 0);
    const Index end = std::min(ceil_div(windows.input - start, windows.stride), box.lengths[axis]);
    if (first >= end) continue;
    Box inside = box;
    inside.lengths[axis] = end - first;
    inside.in_image += shift * step + first * image_strides_[axis];
    inside.in_tile += first * tile_strides_[axis];
    add_taps(spatial + 1, at, inside, tap * windows.kernel + k, taps);
  }
}

void WindowWalk::add_box(std::size_t level, const PerAxis& lengths, Index in_image, Index in_tile, Taps& taps) const {
  const std::size_t axis = axes_[level];
  if (level + 2 < axes_.size()) {
    for (Index i = 0; i < lengths[axis]; ++i)
      add_box(level + 1, lengths, in_image + i * image_strides_[axis], in_tile + i * tile_strides_[axis], taps);
    return;
  }
  const std::size_t inner = axes_.back();
  const Index rows = lengths[axis], columns = lengths[inner];
  if (has_table) {
    for (Index r = 0; r < rows; ++r)
      taps.table[static_cast<std::size_t>(in_tile + r * tile_strides_[axis])] = in_image + r * image_strides_[axis];
    return;
  }
  const bool is_one_row =
      image_strides_[axis] == columns * image_strides_[inner] && tile_strides_[axis] == columns * tile_strides_[inner];
  taps.strips.push_back({in_image, in_tile, is_one_row ? 1 : rows, is_one_row ? rows * columns : columns});
}

}  // namespace tarn::core::fast
