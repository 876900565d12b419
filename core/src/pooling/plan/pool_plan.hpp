// Forward, each output gathers from a window of inputs. Backward, each input gathers from the outputs that cover it. So
// both passes fill a target from windows of a source, write each element once, and need no locks.
//
// A PoolPlan cuts one pass into slabs that fit the cache. A slab is some whole units (planes, or channels-last samples)
// or a band of one along its outermost axis, so it is contiguous. Slabs with the same windows share a SlabPlan.
#pragma once

#include <functional>
#include <map>

#include "slab_plan.hpp"

namespace tarn::core {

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
  const Index* indices = nullptr;
};

template <class T>
class PoolPlan {
 public:
  static std::shared_ptr<const PoolPlan> cached(const Geometry& geometry, Layout layout, const PoolKind& kind);
  PoolPlan(const Geometry& geometry, Layout layout, const PoolKind& kind);

  /// Runs the slabs in parallel. Returns the number of values that `route` has placed.
  Index run(const PoolJob<T>& job) const;
  /// That of the first slab.
  PoolMethod method() const { return plan_for(0, group_)->kernel.method(); }
  Index table_bytes() const;

 private:
  void cut_into_slabs();
  Index band_length(Index guess) const;
  bool is_steady(Index band) const { return band >= first_steady_ && band < end_steady_; }
  std::shared_ptr<const SlabPlan<T>> plan_for(Index band, Index units) const;
  Index run_slab(const PoolJob<T>& job, Index number, std::array<Scratch<T>, 2>& scratch) const;

  PoolPass pass_;
  Index units_;
  Index source_pitch_ = 1, target_pitch_ = 1;  // Pixels in one step along the axis that is cut.
  Index group_ = 1, groups_ = 0;               // A slab has `group_` whole units,
  Index length_ = 0, bands_ = 0;               // or `length_` steps of one,
  Index parts_ = 1;                            // and perhaps only a part of the channels.
  Index cost_ = 0;
  Index first_steady_ = 0, end_steady_ = 0;  // These bands have the same windows, but for a shift.
  std::map<std::pair<Index, Index>, std::shared_ptr<const SlabPlan<T>>> slabs_;  // By band and number of units.
};

/// Whether there is anything to pool that the kernels can take, with the offsets of a unit in their lanes.
inline bool has_kernels(DType dtype, const Geometry& geometry, Layout layout) {
  const Index unit =
      std::max(geometry.input_pixels(), geometry.output_pixels()) * (layout == Layout::planar ? 1 : geometry.input[1]);
  return kernels::table<float>().vectorised() && geometry.input[0] > 0 && geometry.input[1] > 0 &&
         (dtype == float64 || (dtype == float32 && unit < Index{1} << 30));
}

/// Uninitialised results of max pooling.
MaxPooled allocate_maxima(const Geometry& geometry, DType dtype, Layout layout, Track track);

template <class T>
kernels::ArgmaxOut<T> argmax_out(const Argmax& argmax) {
  if constexpr (std::is_same_v<T, float>) {
    if (argmax.compact != nullptr) return {.narrow = argmax.compact->data()};
  }
  return {.wide = argmax.indices.defined() ? argmax.indices.mutable_data<Index>() : nullptr};
}

/// Routing takes a step for each window that covers a vector of inputs, and scattering a cheaper one for each output.
template <class T>
bool routing_pays(const Geometry& geometry, Layout layout) {
  const Index lanes = kernels::table<T>().lanes;
  double windows = 1;
  auto outputs = static_cast<double>(lanes);
  for (const Axis& axis : geometry.axes) {
    if (axis.kind != WindowKind::sliding) return false;
    windows *= static_cast<double>(std::min(ceil_div(axis.span(), axis.stride), axis.output));
    outputs *= static_cast<double>(axis.output) / static_cast<double>(axis.input);
  }
  const bool by_channel = layout == Layout::channels_last && geometry.input[1] > 1;
  const bool fills_vectors =
      by_channel ? geometry.input[1] >= 2 * lanes : geometry.axes[2].input >= std::min<Index>(3 * lanes, 24);
  return fills_vectors && 1.7 * windows <= outputs;
}

/// Fills `full` with zeros plus each value whose position lies in its window. Returns how many do.
template <class T, class Int>
Index route(const Geometry& geometry, Layout layout, const T* values, const Int* positions, T* full) {
  PoolJob<T> job{values, full};
  if constexpr (std::is_same_v<Int, Index>) {
    job.indices = positions;
  } else {
    job.positions = positions;
  }
  return PoolPlan<T>::cached(geometry, layout, {Pass::backward, Reducer::route})->run(job);
}

}  // namespace tarn::core
