#include "tiling.hpp"

#include <tarn/core/parallel.hpp>

namespace tarn::core {
namespace {

// The most sources that `length` neighbouring targets draw on.
Index sources_for(const Gather& g, Index length) {
  if (g.axis.kind == WindowKind::adaptive) return std::min(g.sources, length * g.sources / g.targets + 2);
  const Axis& a = g.axis;
  return std::min(g.sources, g.pass == Pass::forward ? (length - 1) * a.stride + a.span() : (length + a.span() - 2) / a.stride + 1);
}

// Neighbouring tiles read their common border twice. At this length, that is a third of what they read.
Index shortest_cut(const Gather& g) {
  const Index border = std::max<Index>(g.axis.span() - g.axis.stride, 0);
  return std::min(g.targets, std::max(g.period, g.pass == Pass::forward ? 2 * border / g.axis.stride : 2 * border));
}

std::vector<Run> cut(const Gather& g, Index length) {
  std::vector<Run> runs;
  const Index steady = length % g.period == 0 ? floor_div(g.steady_end, length) * length : 0;
  for (Index begin = 0; begin < g.targets; begin += runs.back().length * runs.back().repeats) {
    const bool repeats = begin >= g.steady_begin && begin < steady;
    runs.push_back({begin, std::min(length, g.targets - begin), repeats ? (steady - begin) / length : 1});
  }
  return runs;
}

}  // namespace

Gather::Gather(const Axis& along, Pass direction) : axis(along), pass(direction) {
  const bool forward = pass == Pass::forward;
  targets = forward ? axis.output : axis.input;
  sources = forward ? axis.input : axis.output;
  step = forward ? axis.dilation : axis.covering_step();
  if (axis.kind != WindowKind::sliding) return;
  // The outputs whose windows are whole.
  steady_begin = ceil_div(axis.before, axis.stride);
  steady_end = std::min(floor_div(axis.input + axis.before - axis.span(), axis.stride) + 1, axis.output);
  advance = axis.stride;
  if (forward) return;
  // The inputs that no other window reaches, nor would if there were more.
  steady_begin = (steady_begin - 1) * axis.stride - axis.before + axis.span();
  steady_end = std::min(steady_end * axis.stride - axis.before, axis.input);
  period = axis.stride;
  advance = 1;
  if (period > 64) steady_end = 0, period = 1;  // Tiles would have to be too long.
}

Tiling::Tiling(const Geometry& geometry, Pass pass, Layout data_layout, Index vector_lanes)
    : layout(data_layout),
      axes{{{geometry.axes[0], pass}, {geometry.axes[1], pass}, {geometry.axes[2], pass}}},
      channels(geometry.input[1]) {
  const bool planar = layout == Layout::planar;
  static const Index pl = getenv("PL") ? atoi(getenv("PL")) : 4;
  static const Index pb = getenv("PB") ? atoi(getenv("PB")) : 12288;
  static const Index cb = getenv("CB") ? atoi(getenv("CB")) : 12288;
  lanes = planar ? pl * vector_lanes : std::min<Index>(channels, 128);
  const Index budget = std::min<Index>((planar ? pb : cb) / lanes, 1024);  // Pixels that stay in the cache.

  Triple length{axes[0].targets, axes[1].targets, axes[2].targets};
  const auto measure = [&] {
    source_pixels = sources_for(axes[0], length[0]) * sources_for(axes[1], length[1]) * sources_for(axes[2], length[2]);
    target_pixels = length[0] * length[1] * length[2];
    return source_pixels + target_pixels;
  };
  for (std::size_t a = 0; a < 3; ++a) {  // Outer axes first, so that tiles stay contiguous.
    while (measure() > budget) {
      const Index half = std::max(ceil_div(length[a], 2), shortest_cut(axes[a]));
      const Index shorter = ceil_div(half, axes[a].period) * axes[a].period;
      if (shorter >= length[a]) break;
      length[a] = shorter;
    }
  }

  const Index planes = geometry.input[0] * (planar ? channels : ceil_div(channels, lanes));
  if (planar) {
    const Index tiles = planes * ceil_div(axes[0].targets, length[0]) * ceil_div(axes[1].targets, length[1]) * ceil_div(axes[2].targets, length[2]);
    while (lanes > vector_lanes && (measure() * lanes > 65536 || tiles < lanes * num_threads())) lanes /= 2;
  }
  const std::array runs{cut(axes[0], length[0]), cut(axes[1], length[1]), cut(axes[2], length[2])};
  for (const Run& d : runs[0]) {
    for (const Run& h : runs[1]) {
      for (const Run& w : runs[2]) {
        classes.push_back({{d, h, w}, planes * d.repeats * h.repeats * w.repeats, tasks});
        tasks += ceil_div(classes.back().tiles, planar ? lanes : 1);
      }
    }
  }
}

}  // namespace tarn::core
