#include "slabs.hpp"

#include <optional>

namespace tarn::core {
namespace {

// The same windows with rows as long as they can be. If each window takes whole rows, those follow one another in
// memory, and the axis before them can take their place.
Geometry with_long_rows(Geometry g) {
  for (int round = 0; round < 2; ++round) {
    const Axis row = g.axes[2];
    Axis merged = g.axes[1];
    if (row.kind != WindowKind::sliding || row.kernel != row.input || row.span() != row.input || row.output > 1 ||
        row.before + row.after > 0)
      break;
    const bool plain = merged.kind == WindowKind::sliding && merged.dilation == 1 &&
                       std::max({merged.kernel, merged.stride, merged.after}) <= merged.input;
    if (row.input > 1 && !plain) break;
    for (Index* length : {&merged.input, &merged.kernel, &merged.stride, &merged.before, &merged.after})
      *length *= row.input;
    g.axes = {Axis{}, g.axes[0], merged};
  }
  return g;
}

// How many targets a band has along the axis `outer`, given a first guess.
Index band_length(const Gather& outer, Index length, bool along_rows, const SlabOptions& options) {
  // Neighbouring bands both map their common border. At this length, that is a third of what they map.
  const Index border = std::max<Index>(outer.axis.span() - outer.axis.stride, 0);
  if (options.maps_elements)
    length = std::max(length, options.pass == Pass::forward ? 2 * border / outer.axis.stride : 2 * border);
  // Bands are about equal, and made of whole vectors and periods, so that most can share their tables.
  length = ceil_div(outer.targets, ceil_div(outer.targets, length));
  if (along_rows && length > 32) length = ceil_div(length, 32) * 32;
  if (outer.period <= 2 * length) length = ceil_div(length, outer.period) * outer.period;
  return std::min(length, outer.targets);
}

}  // namespace

// The slabs of one pass: `groups` of whole units, or `bands` of each unit.
struct Cutting {
  Cutting(const Geometry& geometry, Layout layout, const SlabOptions& options)
      : axes{{{geometry.axes[0], options.pass}, {geometry.axes[1], options.pass}, {geometry.axes[2], options.pass}}},
        channels(layout == Layout::planar ? 1 : geometry.input[1]),
        units(geometry.input[0] * geometry.input[1] / channels) {
    while (cut < 2 && axes[cut].targets == 1 && axes[cut].sources == 1) ++cut;
    for (std::size_t a = cut + 1; a < 3; ++a) source_pitch *= axes[a].sources, target_pitch *= axes[a].targets;
    const Gather& outer = axes[cut];
    const Index unit_size = (outer.sources * source_pitch + outer.targets * target_pitch) * channels;

    // A slab's scratch space stays in the cache, there are slabs for all threads, and their tables are quickly made.
    const Index budget = std::clamp<Index>(unit_size * units / 16, 4096, 32768);
    const Index most = cut < 2 ? outer.targets : channels > 8 ? 1024 : 1024 / channels;
    length = band_length(outer, std::clamp<Index>(outer.targets * budget / unit_size, 1, most), cut == 2, options);
    bands = ceil_div(outer.targets, length);
    if (bands == 1) group = std::clamp<Index>(budget / unit_size, 1, units);
    if (group > 16) group -= group % 16;  // Whole vectors, if there is a lane for each unit.
    groups = ceil_div(units, group);
    cost = unit_size * group / bands;
    if (length % outer.period > 0) return;
    first_steady = ceil_div(outer.steady_begin, length);
    end_steady = floor_div(outer.steady_end, length);
  }

  bool is_steady(Index band) const { return band >= first_steady && band < end_steady; }

  std::array<Gather, 3> axes;
  Index channels, units;
  std::size_t cut = 0;
  Index source_pitch = 1, target_pitch = 1;  // Pixels in one step along the axis that is cut.
  Index length = 0, bands = 0, group = 1, groups = 0, cost = 0;
  Index first_steady = 0, end_steady = 0;  // These bands have the same windows, but for a shift.
};

template <class T>
void SlabTask<T>::reduce(kernels::Reducer reducer) const {
  using Method = typename SlabTables<T>::Method;
  if (tables.method == Method::taps) return kernels::table<T>().pool_taps(reducer, slab);
  if (tables.method == Method::channels) return kernels::table<T>().pool_channels(reducer, slab);
  tables.separable.run(reducer, slab, spaces[1], tables.divisors.size() == 1 ? tables.divisors[0] : 1);
  if (pass == Pass::forward) divide(slab.target, target_count, slab.target);
}

template <class T>
const T* SlabTask<T>::divide(const T* values, Index count, T* room) const {
  const std::vector<T>& divisors = tables.divisors;
  // The two passes see to a single divisor themselves.
  if (divisors.empty() ||
      (divisors.size() == 1 && (divisors[0] == 1 || tables.method == SlabTables<T>::Method::separable)))
    return values;
  kernels::table<T>().binary(Binary::div, values, 1, divisors.data(), divisors.size() > 1 ? 1 : 0, room, count);
  return room;
}

template <class T>
void for_each_slab(const Geometry& given, Layout layout, const SlabOptions& options, Callback<SlabTask<T>&> body) {
  const Geometry geometry = with_long_rows(given);
  const Cutting c(geometry, layout, options);
  const Gather& outer = c.axes[c.cut];
  const auto make = [&](std::optional<SlabTables<T>>& tables, Index band, Index units) {
    tables.emplace(geometry, c.axes, options.divisor, c.channels, units, c.cut, band * c.length,
                   std::min(c.length, outer.targets - band * c.length));
  };
  // Tables that serve several slabs are made once, beforehand. Others are made as they are needed.
  const Index steady = std::max<Index>(c.end_steady - c.first_steady, 1);
  const auto kind_of = [&](Index band) {
    return band < c.first_steady ? band : std::max(band - steady + 1, c.first_steady);
  };
  const auto is_shared = [&](Index band) { return c.groups >= 4 || c.is_steady(band); };
  std::vector<std::optional<SlabTables<T>>> shared(static_cast<std::size_t>(c.bands - steady + 1));
  parallel_for(std::ssize(shared), c.cost / 2, [&](Index begin, Index end) {
    for (Index kind = begin; kind < end; ++kind) {
      const Index band = kind <= c.first_steady ? kind : kind + steady - 1;
      if (is_shared(band)) make(shared.data()[kind], band, c.group);
    }
  });

  // One window over a whole channels-last sample can only be shared out by channel.
  const Index parts = c.groups * c.bands < num_threads() && !options.maps_elements
                          ? std::clamp<Index>(c.channels / 32, 1, num_threads())
                          : 1;
  parallel_for(c.groups * c.bands * parts, c.cost / parts, [&](Index begin, Index end) {
    std::optional<SlabTables<T>> own;
    std::array<Scratch<T>, 2> spaces;
    for (Index number = begin; number < end; ++number) {
      const Index band = number / parts % c.bands;
      const Index unit = number / parts / c.bands * c.group;
      const Index units = std::min(c.group, c.units - unit);
      const bool reuses = is_shared(band) && units == c.group;
      if (!reuses) make(own, band, units);
      const SlabTables<T>& tables = reuses ? *shared.data()[kind_of(band)] : *own;
      const Index shift =
          reuses && c.is_steady(band) ? (band - c.first_steady) * c.length / outer.period * outer.advance : 0;
      const Index source_pixel = (tables.first_source + shift) * c.source_pitch;
      const Index target_pixel = band * c.length * c.target_pitch;
      SlabTask<T> task{tables.slab,
                       (unit * outer.sources * c.source_pitch + source_pixel) * c.channels,
                       units * tables.slab.list.source_rows * tables.slab.list.row_pixels * c.channels,
                       (unit * outer.targets * c.target_pitch + target_pixel) * c.channels,
                       units * tables.slab.list.lines * tables.slab.columns * c.channels,
                       options.pass,
                       tables,
                       spaces};
      task.slab.origin = options.pass == Pass::forward ? source_pixel : target_pixel;
      if (parts > 1) {
        const auto bound = [&](Index part) { return part == parts ? c.channels : c.channels / 16 * part / parts * 16; };
        task.slab.first_channel = bound(number % parts);
        task.slab.end_channel = bound(number % parts + 1);
      }
      body(task);
    }
  });
}

template struct SlabTask<float>;
template struct SlabTask<double>;
template void for_each_slab(const Geometry&, Layout, const SlabOptions&, Callback<SlabTask<float>&>);
template void for_each_slab(const Geometry&, Layout, const SlabOptions&, Callback<SlabTask<double>&>);

}  // namespace tarn::core
