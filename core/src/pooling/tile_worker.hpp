#pragma once

#include <tarn/core/parallel.hpp>

#include "../kernels/kernels.hpp"
#include "tiling.hpp"

namespace tarn::core {

/// Which end of a pass an array belongs to.
enum class Side { source, target };

/// One thread's view of a Tiling: the current task's windows, and its pixels as runs of lanes. Channels-last data is
/// that already. Planar data is transposed into scratch space and back.
template <class T>
class TileWorker {
 public:
  using Cell = kernels::Cell<T>;
  template <class U>
  using Grid = kernels::Grid<U>;

  /// Calls `body` for each task, in parallel. With `staged`, channels-last data goes through scratch space too, where
  /// `body` may change it.
  static void run(const Geometry& geometry, Pass pass, Layout layout, const Divisor& divisor, bool staged,
                  Callback<TileWorker&> body);

  /// The task's part of a dense array, for reading. Each `slot`, from 0 to 3, has scratch space of its own.
  Grid<const T> read(Side side, const T* array, std::size_t slot);
  /// Where to compute the task's part of a dense target, which `write` then puts in place.
  Grid<T> room_for(T* array, std::size_t slot);
  void write(const Grid<T>& grid, T* array) const;
  /// Like `room_for` and `write`, for the positions of maxima.
  kernels::WinnerSink<T> room_for(const kernels::WinnerSink<T>& array, std::size_t slot);
  void write(const kernels::WinnerSink<T>& room, const kernels::WinnerSink<T>& array) const;

  Grid<T> scratch(Side side, std::size_t slot);
  /// How many numbers `scratch` holds.
  Index scratch_size(Side side) const { return pixels(box(side).size) * lanes_; }

  /// The kernel's arguments. A sum is divided by the divisors of its window, which backward is right only if
  /// `has_even_divisors`; otherwise the source must be `divided` first, and sums are left as they are.
  kernels::Tile<T> tile(const Grid<const T>& source, const Grid<T>& target) const;
  bool has_even_divisors() const { return even_divisors_; }
  Grid<const T> divided(const Grid<const T>& source, std::size_t slot);

 private:
  // The task's pixels on one side.
  struct Box {
    Triple corner{}, size{}, pitch{}, advance{};  // `pitch` is the plane's; `advance` leads to a run's next tile.
    Index plane = 0;                              // Pixels in one.
    Buffer<Index> starts;                         // Of each lane in the array; channels-last, of the first.
  };

  TileWorker(const Tiling& tiling, const Geometry& geometry, const Divisor& divisor, bool staged);
  static Index pixels(const Triple& size) { return size[0] * size[1] * size[2]; }
  const Box& box(Side side) const { return side == Side::source ? source_ : target_; }
  void enter(const TileClass& tiles);
  void locate(const TileClass& tiles, Index task);
  template <class U>
  Grid<U> in_place(Side side, U* array) const;
  template <class Copy>
  void for_each_stretch(Side side, Copy copy) const;
  template <class From, class To>
  void copy_out(const From* from, To* array) const;

  const kernels::Table<T>& kernel_ = kernels::table<T>();
  const Tiling& tiling_;
  const Geometry& geometry_;
  const Divisor& divisor_;
  bool planar_, staged_, even_divisors_ = true;
  Box source_, target_;
  Index lanes_ = 0, real_lanes_ = 0;  // Planar lanes are filled up to whole vectors with copies of the last.
  std::array<std::vector<Window>, 3> windows_, single_taps_;
  std::array<std::vector<T>, 3> target_divisors_, source_divisors_;
  Buffer<Cell> origins_;
  std::array<Buffer<T>, 4> slots_;
  std::array<Index, 4> slot_sizes_{};
};

}  // namespace tarn::core
