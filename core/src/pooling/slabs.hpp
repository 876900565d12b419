// How pooling is cut into slabs for the kernels, and the tables that describe a slab's windows.
//
// Forward, each output gathers from a window of inputs. Backward, each input gathers from the outputs that cover it.
// So both passes fill a target from windows of a source, write each element once, and need no locks. A slab is some
// whole units (planes, or channels-last samples) or a band of one along its outermost axis, so it is contiguous.
#pragma once

#include <tarn/core/parallel.hpp>

#include "separable.hpp"

namespace tarn::core {

/// One axis as a pass sees it.
struct Gather {
  Gather(const Axis& along, Pass direction);
  Window window(Index target) const { return pass == Pass::forward ? axis.window(target) : axis.covering(target); }

  Axis axis;
  Pass pass;
  Index targets, sources, step;
  /// Among the targets in [steady_begin, steady_end), going `period` on moves a window `advance` sources on.
  Index steady_begin = 0, steady_end = 0, period = 1, advance = 0;
};

/// The windows of a slab along one axis, counted from the first source that any of them has.
struct Stretch {
  Stretch(const Gather& gather, Index first_target, Index length);

  std::vector<Window> windows;
  Index begin, first_source = 0, sources = 0, most = 0;
};

/// A kernel's Slab, and the tables that it points to.
template <class T>
class SlabTables {
 public:
  /// Which kernels compute the slab.
  enum class Method { channels, taps, separable };

  /// For `units` units, whose axis `cut` has only the given targets.
  SlabTables(const Geometry& geometry, const std::array<Gather, 3>& axes, const Divisor* divisor, Index channels,
             Index units, std::size_t cut, Index begin, Index length);

  kernels::Slab<T> slab{};
  Index first_source = 0;  ///< Along the axis that is cut.
  Method method;
  Separable<T> separable;
  /// The divisors of the slab's outputs, if the kernel does not apply them: one for all, or one for each element.
  std::vector<T> divisors;

 private:
  void list_rows(const std::array<Gather, 3>& axes, const std::array<Stretch, 3>& stretches);
  void list_divisors(const Geometry& geometry, const std::array<Stretch, 3>& stretches, const Divisor& divisor,
                     Pass pass);

  std::vector<Index> line_starts_, rows_, heights_;
  std::vector<Window> windows_;
  std::vector<T> line_divisors_, column_divisors_;
};

/// One slab's share of the work.
template <class T>
struct SlabTask {
  /// Reduces the slab's source to its target. Forward, that includes dividing sums by their divisors.
  void reduce(kernels::Reducer reducer) const;
  /// Divides the slab's outputs or their gradients by those divisors that `reduce` leaves out. Returns where they then
  /// are: in `room`, if there were any.
  const T* divide(const T* values, Index count, T* room) const;
  /// Space for as many numbers as the slab's source has.
  T* scratch() const { return spaces[0].get(source_count); }

  kernels::Slab<T> slab;                                         ///< All but its arrays are set.
  Index source_start, source_count, target_start, target_count;  ///< In elements of the whole arrays.
  Pass pass;
  const SlabTables<T>& tables;
  std::array<Scratch<T>, 2>& spaces;  ///< The calling thread's own.
};

struct SlabOptions {
  Pass pass = Pass::forward;
  const Divisor* divisor = nullptr;
  bool maps_elements = false;  ///< Whether a task works on all elements of its source or target, besides the kernel.
};

/// Calls `body` for each slab, in parallel.
template <class T>
void for_each_slab(const Geometry& given, Layout layout, const SlabOptions& options, Callback<SlabTask<T>&> body);

}  // namespace tarn::core
