#include "tile_worker.hpp"

namespace tarn::core {
namespace {

Index dot(const Triple& a, const Triple& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Triple dense_pitch(const Triple& size, Index lanes) { return {size[1] * size[2] * lanes, size[2] * lanes, lanes}; }

template <class V>
auto pointers(const std::array<V, 3>& lists) {
  return std::array{lists[0].data(), lists[1].data(), lists[2].data()};
}

}  // namespace

template <class T>
void TileWorker<T>::run(const Geometry& geometry, Pass pass, Layout layout, const Divisor& divisor, bool staged,
                        Callback<TileWorker&> body) {
  const Tiling tiling(geometry, pass, layout, kernels::table<T>().lanes);
  const Index cost = (tiling.source_pixels + tiling.target_pixels) * std::max(tiling.lanes, kernels::table<T>().lanes);
  parallel_for(tiling.tasks, cost, [&](Index begin, Index end) {
    TileWorker worker(tiling, geometry, divisor, staged);
    auto next = std::partition_point(tiling.classes.begin(), tiling.classes.end(),
                                     [&](const TileClass& tiles) { return tiles.first_task <= begin; });
    worker.enter(next[-1]);
    for (Index task = begin; task < end; ++task) {
      if (next != tiling.classes.end() && next->first_task == task) worker.enter(*next++);
      worker.locate(next[-1], task - next[-1].first_task);
      body(worker);
    }
  });
}

template <class T>
TileWorker<T>::TileWorker(const Tiling& tiling, const Geometry& geometry, const Divisor& divisor, bool staged)
    : tiling_(tiling), geometry_(geometry), divisor_(divisor), planar_(tiling.layout == Layout::planar),
      staged_(staged || planar_), origins_(tiling.lanes) {
  const auto prepare = [&](Box& box, Index Gather::*count) {
    const Triple plane{tiling.axes[0].*count, tiling.axes[1].*count, tiling.axes[2].*count};
    box.pitch = dense_pitch(plane, 1);
    box.plane = pixels(plane);
    box.starts = Buffer<Index>(tiling.lanes);
  };
  prepare(source_, &Gather::sources);
  prepare(target_, &Gather::targets);
}

// Makes the tables of a class, relative to its first tile.
template <class T>
void TileWorker<T>::enter(const TileClass& tiles) {
  even_divisors_ = true;
  for (std::size_t a = 0; a < 3; ++a) {
    const Gather& axis = tiling_.axes[a];
    const Run& run = tiles.runs[a];
    Index first = axis.sources;
    Index end = 0;
    windows_[a].resize(static_cast<std::size_t>(run.length));
    Index t = run.begin;
    for (Window& window : windows_[a]) {
      window = axis.window(t++);
      if (window.count == 0) continue;
      first = std::min(first, window.first);
      end = std::max(end, window.first + (window.count - 1) * axis.step + 1);
    }
    if (end == 0) first = 0;  // No window covers these inputs.
    for (Window& window : windows_[a]) window.first -= first;
    source_.corner[a] = first;
    source_.size[a] = end - first;
    source_.advance[a] = run.repeats > 1 ? run.length / axis.period * axis.advance : 0;
    target_.corner[a] = run.begin;
    target_.size[a] = target_.advance[a] = run.length;

    const bool forward = axis.pass == Pass::forward;
    std::vector<T>& divisors = forward ? target_divisors_[a] : source_divisors_[a];
    divisors.resize(static_cast<std::size_t>(forward ? run.length : end - first));
    Index o = forward ? run.begin : first;
    for (T& value : divisors) value = static_cast<T>(divisor_.along(geometry_, a, o++));
    even_divisors_ &= forward || std::equal(divisors.begin(), divisors.end() - !divisors.empty(), divisors.begin() + !divisors.empty());
  }
  for (std::size_t a = 0; a < 3 && tiling_.axes[0].pass == Pass::backward; ++a) {
    target_divisors_[a].assign(windows_[a].size(), even_divisors_ && source_.size[a] > 0 ? source_divisors_[a][0] : 1);
    while (!even_divisors_ && std::ssize(single_taps_[a]) < source_.size[a]) single_taps_[a].push_back({std::ssize(single_taps_[a]), 1});
  }
}

// Finds where each lane of a task lies.
template <class T>
void TileWorker<T>::locate(const TileClass& tiles, Index task) {
  Index plane = planar_ ? task * tiling_.lanes : task;
  real_lanes_ = std::min(tiling_.lanes, tiles.tiles - plane);
  Triple repeat{};
  for (std::size_t a = 3; a-- > 0; plane /= tiles.runs[a].repeats) repeat[a] = plane % tiles.runs[a].repeats;
  const auto position = [&](const Box& box) {
    return dot(box.corner, box.pitch) + dot({repeat[0] * box.advance[0], repeat[1] * box.advance[1], repeat[2] * box.advance[2]}, box.pitch);
  };
  const Box& input = tiling_.axes[0].pass == Pass::forward ? source_ : target_;

  if (!planar_) {
    const Index blocks = ceil_div(tiling_.channels, tiling_.lanes);
    const Index channel = plane % blocks * tiling_.lanes;
    lanes_ = real_lanes_ = std::min(tiling_.lanes, tiling_.channels - channel);
    for (const Box* box : {&source_, &target_}) {
      box->starts[0] = (plane / blocks * box->plane + position(*box)) * tiling_.channels + channel;
    }
    std::fill_n(origins_.data(), lanes_, static_cast<Cell>(position(input)));
    return;
  }
  lanes_ = ceil_div(real_lanes_, kernel_.lanes) * kernel_.lanes;
  for (Index lane = 0; lane < lanes_; ++lane) {
    source_.starts[lane] = plane * source_.plane + position(source_);
    target_.starts[lane] = plane * target_.plane + position(target_);
    origins_[lane] = static_cast<Cell>(input.starts[lane] - plane * input.plane);
    bool carry = lane + 1 < real_lanes_;
    for (std::size_t a = 3; a-- > 0 && carry;) {
      carry = ++repeat[a] == tiles.runs[a].repeats;
      if (carry) repeat[a] = 0;
    }
    if (carry) ++plane;
  }
}

template <class T>
template <class U>
kernels::Grid<U> TileWorker<T>::in_place(Side side, U* array) const {
  const Triple& pitch = box(side).pitch;
  const Index channels = tiling_.channels;
  return {array + box(side).starts[0], {pitch[0] * channels, pitch[1] * channels, channels}};
}

// Calls copy(pixel in the plane, pixel in the box, count) for each stretch of the box that is contiguous in the plane.
template <class T>
template <class Copy>
void TileWorker<T>::for_each_stretch(Side side, Copy copy) const {
  const Triple& pitch = box(side).pitch;
  Triple size = box(side).size;
  if (pixels(size) == 0) return;
  if (size[2] == pitch[1]) size[2] *= std::exchange(size[1], 1);
  if (size[1] == 1 && size[2] == pitch[0]) size[2] *= std::exchange(size[0], 1);
  for (Index d = 0; d < size[0]; ++d) {
    for (Index h = 0; h < size[1]; ++h) copy(d * pitch[0] + h * pitch[1], (d * size[1] + h) * size[2], size[2]);
  }
}

template <class T>
kernels::Grid<T> TileWorker<T>::scratch(Side side, std::size_t slot) {
  if (slot_sizes_[slot] <= scratch_size(side)) {
    slot_sizes_[slot] = scratch_size(side) + 1;
    slots_[slot] = Buffer<T>(slot_sizes_[slot]);
  }
  return {slots_[slot].data(), dense_pitch(box(side).size, lanes_)};
}

template <class T>
kernels::Grid<const T> TileWorker<T>::read(Side side, const T* array, std::size_t slot) {
  if (!staged_) return in_place(side, array);
  const Grid<T> grid = scratch(side, slot);
  const Index* starts = box(side).starts.data();
  for_each_stretch(side, [&](Index from, Index to, Index count) {
    const kernels::Rows<T> rows{grid.data + to * lanes_, lanes_};
    if (planar_) {
      kernel_.transpose({array + from, 0, starts}, lanes_, count, rows);
    } else {
      kernel_.copy_rows({array + *starts + from * tiling_.channels, tiling_.channels}, count, lanes_, rows);
    }
  });
  return {grid.data, grid.pitch};
}

template <class T>
kernels::Grid<T> TileWorker<T>::room_for(T* array, std::size_t slot) {
  return staged_ ? scratch(Side::target, slot) : in_place(Side::target, array);
}

template <class T>
template <class From, class To>
void TileWorker<T>::copy_out(const From* from, To* array) const {
  const Index* starts = target_.starts.data();
  for_each_stretch(Side::target, [&](Index to, Index at, Index count) {
    const kernels::Rows<const From> rows{from + at * lanes_, lanes_};
    if constexpr (std::is_same_v<To, Index>) {
      kernel_.transpose_indices(rows, count, real_lanes_, {array + to, 0, starts});
    } else if (planar_) {
      kernel_.transpose(rows, count, real_lanes_, {array + to, 0, starts});
    } else {
      kernel_.copy_rows(rows, count, lanes_, {array + *starts + to * tiling_.channels, tiling_.channels});
    }
  });
}

template <class T>
void TileWorker<T>::write(const Grid<T>& grid, T* array) const {
  if (staged_) copy_out(grid.data, array);
}

template <class T>
kernels::WinnerSink<T> TileWorker<T>::room_for(const kernels::WinnerSink<T>& array, std::size_t slot) {
  if (staged_) return {.narrow = reinterpret_cast<Cell*>(scratch(Side::target, slot).data)};
  if (array.wide != nullptr) return {.wide = in_place(Side::target, array.wide).data};
  return {.narrow = in_place(Side::target, array.narrow).data};
}

template <class T>
void TileWorker<T>::write(const kernels::WinnerSink<T>& room, const kernels::WinnerSink<T>& array) const {
  if (!staged_) return;
  if (array.wide != nullptr) return copy_out(room.narrow, array.wide);
  copy_out(reinterpret_cast<const T*>(room.narrow), reinterpret_cast<T*>(array.narrow));
}

template <class T>
kernels::Tile<T> TileWorker<T>::tile(const Grid<const T>& source, const Grid<T>& target) const {
  return {.size = target_.size, .lanes = lanes_, .windows = pointers(windows_),
          .step = {tiling_.axes[0].step, tiling_.axes[1].step, tiling_.axes[2].step},
          .source = source, .target = target, .divisors = pointers(target_divisors_), .origins = origins_.data(),
          .plane_pitch = tiling_.axes[0].pass == Pass::forward ? source_.pitch : target_.pitch};
}

template <class T>
kernels::Grid<const T> TileWorker<T>::divided(const Grid<const T>& source, std::size_t slot) {
  const Grid<T> result = scratch(Side::source, slot);
  kernel_.pool_tile(kernels::TileOp::sum, {.size = source_.size, .lanes = lanes_, .windows = pointers(single_taps_),
                                           .step = {1, 1, 1}, .source = source, .target = result,
                                           .divisors = pointers(source_divisors_)});
  return {result.data, result.pitch};
}

template class TileWorker<float>;
template class TileWorker<double>;

}  // namespace tarn::core
