#include "pool_plan.hpp"

#include <tarn/core/parallel.hpp>

#include <bit>

#include "runtime/plan_cache.hpp"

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

}  // namespace

template <class T>
std::shared_ptr<const PoolPlan<T>> PoolPlan<T>::cached(const Geometry& geometry, Layout layout, const PoolKind& kind) {
  return cached_plan<PoolPlan>([&] { return std::make_shared<PoolPlan>(geometry, layout, kind); }, geometry.axes,
                               geometry.input[0], geometry.input[1], Index(layout), Index(kind.pass),
                               Index(kind.reducer), Index(kind.divisor.kind), std::bit_cast<Index>(kind.divisor.value),
                               kind.maps_elements);
}

template <class T>
PoolPlan<T>::PoolPlan(const Geometry& geometry, Layout layout, const PoolKind& kind)
    : pass_(with_long_rows(geometry), layout, kind), units_(geometry.input[0] * geometry.input[1] / pass_.channels) {
  cut_into_slabs();
  // Very many slabs that all differ are planned as they are run, so that their tables need not all be in memory.
  const bool keeps_all = groups_ >= 4 || bands_ - std::max<Index>(end_steady_ - first_steady_, 0) <= 64;
  for (Index band = 0; band < bands_; ++band) {
    if (is_steady(band) ? band > first_steady_ : !keeps_all) continue;
    for (const Index units : {group_, units_ % group_}) {
      if (units > 0) slabs_[{band, units}] = plan_for(band, units);
    }
  }
  // One window over a whole channels-last sample can only be shared out by channel.
  const bool by_channel =
      groups_ * bands_ < num_threads() && !kind.maps_elements &&
      std::all_of(slabs_.begin(), slabs_.end(), [](const auto& entry) { return entry.second->divisors.empty(); });
  if (by_channel) parts_ = std::clamp<Index>(pass_.channels / 32, 1, num_threads());
}

template <class T>
void PoolPlan<T>::cut_into_slabs() {
  for (std::size_t a = pass_.cut + 1; a < 3; ++a) {
    source_pitch_ *= pass_.axes[a].sources;
    target_pitch_ *= pass_.axes[a].targets;
  }
  const PassAxis& outer = pass_.axes[pass_.cut];
  const Index unit_size = (outer.sources * source_pitch_ + outer.targets * target_pitch_) * pass_.channels;
  // A slab's scratch space stays in the cache, and there are slabs for all threads.
  const Index budget = std::clamp<Index>(unit_size * units_ / 16, 4096, 32768);
  const Index longest = pass_.cut < 2 ? outer.targets : pass_.channels > 8 ? 1024 : 1024 / pass_.channels;
  length_ = band_length(std::clamp<Index>(outer.targets * budget / unit_size, 1, longest));
  bands_ = ceil_div(outer.targets, length_);
  if (bands_ == 1) group_ = std::clamp<Index>(budget / unit_size, 1, units_);
  if (group_ > 16) group_ -= group_ % 16;  // Whole vectors, if there is a lane for each unit.
  groups_ = ceil_div(units_, group_);
  cost_ = unit_size * group_ / bands_;
  if (length_ % outer.period > 0) return;
  first_steady_ = ceil_div(outer.steady_begin, length_);
  end_steady_ = floor_div(outer.steady_end, length_);
}

template <class T>
Index PoolPlan<T>::band_length(Index guess) const {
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

template <class T>
std::shared_ptr<const SlabPlan<T>> PoolPlan<T>::plan_for(Index band, Index units) const {
  const auto kept = slabs_.find({is_steady(band) ? first_steady_ : band, units});
  // A pointer that owns nothing, since threads would fight over the count.
  if (kept != slabs_.end()) return {std::shared_ptr<void>(), kept->second.get()};
  const Index begin = band * length_;
  return std::make_shared<SlabPlan<T>>(pass_, units,
                                       Window{begin, std::min(length_, pass_.axes[pass_.cut].targets - begin)});
}

template <class T>
Index PoolPlan<T>::table_bytes() const {
  Index bytes = 0;
  for (const auto& entry : slabs_) bytes += entry.second->table_bytes();
  return bytes;
}

template <class T>
Index PoolPlan<T>::run(const PoolJob<T>& job) const {
  std::atomic<Index> hits = 0;
  parallel_for(groups_ * bands_ * parts_, cost_ / parts_, [&](Index begin, Index end) {
    std::array<Scratch<T>, 2> scratch;
    Index own_hits = 0;
    for (Index number = begin; number < end; ++number) own_hits += run_slab(job, number, scratch);
    hits += own_hits;
  });
  return hits;
}

template <class T>
Index PoolPlan<T>::run_slab(const PoolJob<T>& job, Index number, std::array<Scratch<T>, 2>& scratch) const {
  // Where the slab lies.
  const PassAxis& outer = pass_.axes[pass_.cut];
  const Index band = number / parts_ % bands_;
  const Index unit = number / parts_ / bands_ * group_;
  const auto plan = plan_for(band, std::min(group_, units_ - unit));
  const Index shift = is_steady(band) ? (band - first_steady_) * length_ / outer.period * outer.advance : 0;
  const Index source_pixel = (plan->first_source + shift) * source_pitch_;
  const Index target_pixel = band * length_ * target_pitch_;
  const Index source_start = (unit * outer.sources * source_pitch_ + source_pixel) * pass_.channels;
  const Index target_start = (unit * outer.targets * target_pitch_ + target_pixel) * pass_.channels;

  kernels::Slab<T> slab = plan->slab;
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
  if (job.indices != nullptr) {
    auto* narrow = reinterpret_cast<kernels::Position<T>*>(scratch[0].get(sources));
    kernels::table<T>().narrow_indices(job.indices + source_start, narrow, sources);
    slab.positions = narrow;
  }
  if (!forward && !plan->divisors.empty()) slab.source = plan->divide(slab.source, scratch[0].get(sources), sources);
  if (job.before) {
    job.before(slab.source, scratch[0].get(sources), source_start, sources);
    slab.source = scratch[0].get(sources);
  }
  plan->kernel.run(slab, scratch[1]);
  if (forward && !plan->divisors.empty()) plan->divide(slab.target, slab.target, targets);
  if (job.after) job.after(slab.target, slab.target, target_start, targets);
  return hits;
}

template class PoolPlan<float>;
template class PoolPlan<double>;

}  // namespace tarn::core
