// A PoolPlan cuts one pass into slabs that fit the cache. A slab is some whole units (planes, or channels-last samples)
// or a band of one along its outermost axis, so it is contiguous. Slabs with the same windows share a SlabPlan.
#pragma once

#include <tarn/core/parallel.hpp>

#include <bit>
#include <functional>
#include <map>
#include <optional>

#include "fast/plan_cache.hpp"
#include "fast/pool/slab_plan.hpp"

namespace tarn::core::fast {

/// The memory that a plan runs on. Arrays are dense, in the plan's layout.
template <class T>
struct PoolJob {
  /// An elementwise step on `count` values, of which the first is element `start` of its array.
  using Map = std::function<void(const T* values, T* mapped, Index start, Index count)>;

  const T* source;
  T* target;
  kernels::ArgmaxOut<T> argmax{};
  Map before{}, after{};                            ///< On the source, and on the target.
  const kernels::Position<T>* positions = nullptr;  ///< For `route`, one of these two: the argmax of each source value.
  const Index* wide_positions = nullptr;
};

// The same windows with rows as long as they can be. If each window takes whole rows, those follow one another in
// memory, and the axis before them can take their place.
inline Geometry with_long_rows(Geometry g) {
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

template <class T>
class PoolPlan {
 public:
  static std::shared_ptr<const PoolPlan> cached(const Geometry& geometry, Layout layout, const PoolKind& kind) {
    return cached_plan<PoolPlan>([&] { return std::make_shared<PoolPlan>(geometry, layout, kind); }, geometry.axes,
                                 geometry.input[0], geometry.input[1], Index(layout), Index(kind.pass),
                                 Index(kind.reducer), Index(kind.divisor.kind),
                                 std::bit_cast<Index>(kind.divisor.value), kind.maps_elements);
  }

  PoolPlan(const Geometry& geometry, Layout layout, const PoolKind& kind)
      : pass_(with_long_rows(geometry), layout, kind), units_(geometry.input[0] * geometry.input[1] / pass_.channels) {
    cut_into_slabs();
    // Very many slabs that all differ are planned as they are run, so that their tables need not all be in memory.
    const bool keeps_all = groups_ >= 4 || bands_ - std::max<Index>(end_steady_ - first_steady_, 0) <= 64;
    for (Index band = 0; band < bands_; ++band) {
      // Steady bands share the plan of the first.
      if (is_steady(band) ? band > first_steady_ : !keeps_all) continue;
      for (const Index units : {slab_units_, units_ % slab_units_}) {
        if (units > 0) slabs_.try_emplace({band, units}, pass_, units, targets_of(band));
      }
    }
    // One window over a whole channels-last sample can only be shared out by channel.
    const bool by_channel =
        groups_ * bands_ < num_threads() && !kind.maps_elements &&
        std::all_of(slabs_.begin(), slabs_.end(), [](const auto& entry) { return entry.second.divisors.empty(); });
    if (by_channel) parts_ = std::clamp<Index>(pass_.channels / 32, 1, num_threads());
  }

  /// Runs the slabs in parallel. Returns the number of values that `route` has placed.
  Index run(const PoolJob<T>& job) const {
    std::atomic<Index> hits = 0;
    parallel_for(groups_ * bands_ * parts_, cost_ / parts_, [&](Index begin, Index end) {
      std::array<Scratch<T>, 2> scratch;
      Index own_hits = 0;
      for (Index number = begin; number < end; ++number) own_hits += run_slab(job, number, scratch);
      hits += own_hits;
    });
    return hits;
  }

  /// That of the first slab.
  PoolMethod method() const {
    std::optional<SlabPlan<T>> spare;
    return plan_for(0, slab_units_, spare).kernel.method();
  }

  Index table_bytes() const {
    Index bytes = 0;
    for (const auto& entry : slabs_) bytes += entry.second.table_bytes();
    return bytes;
  }

 private:
  void cut_into_slabs() {
    for (std::size_t a = pass_.cut + 1; a < 3; ++a) {
      source_pitch_ *= pass_.axes[a].sources;
      target_pitch_ *= pass_.axes[a].targets;
    }
    const PassAxis& outer = pass_.axes[pass_.cut];
    const Index unit_size = (outer.sources * source_pitch_ + outer.targets * target_pitch_) * pass_.channels;
    // A slab's scratch space stays in the cache, and there are slabs for all threads.
    const Index budget = std::clamp<Index>(unit_size * units_ / 16, 4096, 32768);
    // Along a row, the tables grow with the band, so it is kept short.
    const Index longest_band = pass_.cut < 2 ? outer.targets : pass_.channels > 8 ? 1024 : 1024 / pass_.channels;
    band_length_ = rounded_length(std::clamp<Index>(outer.targets * budget / unit_size, 1, longest_band));
    bands_ = ceil_div(outer.targets, band_length_);
    if (bands_ == 1) slab_units_ = std::clamp<Index>(budget / unit_size, 1, units_);
    if (slab_units_ > 16) slab_units_ -= slab_units_ % 16;  // Whole vectors, if there is a lane for each unit.
    groups_ = ceil_div(units_, slab_units_);
    cost_ = unit_size * slab_units_ / bands_;
    if (band_length_ % outer.period > 0) return;
    first_steady_ = ceil_div(outer.steady_begin, band_length_);
    end_steady_ = floor_div(outer.steady_end, band_length_);
  }

  Index rounded_length(Index guess) const {
    const PassAxis& outer = pass_.axes[pass_.cut];
    // Neighbouring bands both map their common border. At this length, that is a third of what they map.
    const Index border = pass_.kind.maps_elements ? outer.axis.span() - outer.axis.stride : 0;
    Index length = std::max(guess, pass_.kind.pass == Pass::forward ? 2 * border / outer.axis.stride : 2 * border);
    // Bands are about equal, and made of whole vectors and periods, so that most can share their plan.
    length = ceil_div(outer.targets, ceil_div(outer.targets, length));
    if (pass_.cut == 2 && length > 32) length = ceil_div(length, 32) * 32;
    if (outer.period <= 2 * length) length = ceil_div(length, outer.period) * outer.period;
    return std::min(length, outer.targets);
  }

  bool is_steady(Index band) const { return band >= first_steady_ && band < end_steady_; }
  Window targets_of(Index band) const {
    return {band * band_length_, std::min(band_length_, pass_.axes[pass_.cut].targets - band * band_length_)};
  }

  // The kept one, or else a new one in `spare`.
  const SlabPlan<T>& plan_for(Index band, Index units, std::optional<SlabPlan<T>>& spare) const {
    const auto kept = slabs_.find({is_steady(band) ? first_steady_ : band, units});
    return kept != slabs_.end() ? kept->second : spare.emplace(pass_, units, targets_of(band));
  }

  Index run_slab(const PoolJob<T>& job, Index number, std::array<Scratch<T>, 2>& scratch) const {
    // Where the slab lies.
    const PassAxis& outer = pass_.axes[pass_.cut];
    const Index band = number / parts_ % bands_;
    const Index unit = number / parts_ / bands_ * slab_units_;
    std::optional<SlabPlan<T>> spare;
    const SlabPlan<T>& plan = plan_for(band, std::min(slab_units_, units_ - unit), spare);
    const Index shift = is_steady(band) ? (band - first_steady_) * band_length_ / outer.period * outer.advance : 0;
    const Index source_pixel = (plan.first_source + shift) * source_pitch_;
    const Index target_pixel = band * band_length_ * target_pitch_;
    const Index source_start = (unit * outer.sources * source_pitch_ + source_pixel) * pass_.channels;
    const Index target_start = (unit * outer.targets * target_pitch_ + target_pixel) * pass_.channels;

    kernels::Slab<T> slab = plan.slab;
    const Index sources = slab.units * slab.list.source_rows * slab.list.row_pixels * slab.channels;
    const Index targets = slab.units * slab.list.lines * slab.columns * slab.channels;
    const bool forward = pass_.kind.pass == Pass::forward;
    const auto channel_at = [&](Index part) {
      return part == parts_ ? slab.channels : slab.channels / 16 * part / parts_ * 16;
    };
    Index hits = 0;
    slab.origin = forward ? source_pixel : target_pixel;
    slab.first_channel = channel_at(number % parts_);
    slab.end_channel = channel_at(number % parts_ + 1);
    slab.source = job.source + source_start;
    slab.target = job.target + target_start;
    slab.argmax = job.argmax.from(target_start);
    slab.hits = &hits;
    if (job.positions != nullptr) slab.positions = job.positions + source_start;

    // The steps before the kernel, which write to scratch space; the kernel; and the steps after it.
    if (job.wide_positions != nullptr) {
      auto* narrow = reinterpret_cast<kernels::Position<T>*>(scratch[0].get(sources));
      kernels::table<T>().narrow_indices(job.wide_positions + source_start, narrow, sources);
      slab.positions = narrow;
    }
    if (!forward && !plan.divisors.empty()) slab.source = plan.divide(slab.source, scratch[0].get(sources), sources);
    if (job.before) {
      job.before(slab.source, scratch[0].get(sources), source_start, sources);
      slab.source = scratch[0].get(sources);
    }
    plan.kernel.run(slab, scratch[1]);
    if (forward && !plan.divisors.empty()) plan.divide(slab.target, slab.target, targets);
    if (job.after) job.after(slab.target, slab.target, target_start, targets);
    return hits;
  }

  PoolPass pass_;
  Index units_;
  Index source_pitch_ = 1, target_pitch_ = 1;  // Pixels in one step along the axis that is cut.
  Index slab_units_ = 1, groups_ = 0;          // A slab has `slab_units_` whole units,
  Index band_length_ = 0, bands_ = 0;          // or `band_length_` steps of one,
  Index parts_ = 1;                            // and perhaps only a part of the channels.
  Index cost_ = 0;
  Index first_steady_ = 0, end_steady_ = 0;               // These bands have the same windows, but for a shift.
  std::map<std::pair<Index, Index>, SlabPlan<T>> slabs_;  // By band and number of units.
};

}  // namespace tarn::core::fast
