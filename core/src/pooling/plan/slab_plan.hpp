// The windows of one slab, written out as the tables that the kernels read.
#pragma once

#include "slab_kernel.hpp"

namespace tarn::core {

/// What a plan computes.
struct PoolKind {
  Pass pass;
  Reducer reducer;
  Divisor divisor{};
  bool maps_elements = false;  ///< Whether there is an elementwise step before or after the kernel.
};

/// One axis as a pass sees it: each target has a window of sources, which are `step` apart.
struct PassAxis {
  PassAxis(const Axis& along, Pass direction);
  Window window(Index target) const { return pass == Pass::forward ? axis.window(target) : axis.covering(target); }

  Axis axis;
  Pass pass;
  Index targets, sources, step;
  /// Among the targets in [steady_begin, steady_end), going `period` on moves a window `advance` sources on.
  Index steady_begin = 0, steady_end = 0, period = 1, advance = 0;
};

/// What all slabs of a pass have in common.
struct PoolPass {
  PoolPass(const Geometry& windows, Layout layout, const PoolKind& computed);

  Geometry geometry;
  PoolKind kind;
  std::array<PassAxis, 3> axes;
  Index channels;       ///< In a unit.
  std::size_t cut = 0;  ///< The outermost axis that is longer than 1, along which a unit may be cut into bands.
};

/// The windows of some targets along one axis, counted from the first source that any of them has.
struct AxisWindows {
  AxisWindows(const PassAxis& axis, Window targets);

  std::vector<Window> windows;
  Index first_target, first_source = 0, sources = 0, most_taps = 0;
};

template <class T>
class SlabPlan {
 public:
  /// For `units` units, with only the targets of `band` along the axis that is cut.
  SlabPlan(const PoolPass& pass, Index units, Window band);
  SlabPlan(const SlabPlan&) = delete;  // `slab` points into it.
  SlabPlan& operator=(const SlabPlan&) = delete;

  /// Divides the slab's outputs, or their gradients, by `divisors`, and returns `result`.
  T* divide(const T* values, T* result, Index count) const;
  Index table_bytes() const;

  kernels::Slab<T> slab;  ///< All but its place and its arrays are set.
  SlabKernel<T> kernel;
  Index first_source;       ///< Along the axis that is cut.
  std::vector<T> divisors;  ///< None if the kernel divides; else one for all outputs, or one for each element.

 private:
  void list_rows(const PoolPass& pass);
  void list_divisors(const PoolPass& pass);

  std::array<AxisWindows, 3> axes_;
  std::vector<Index> line_starts_, rows_, heights_;
};

}  // namespace tarn::core
