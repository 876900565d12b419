#include "array/walk.hpp"

namespace tarn::core {

Walk::Walk(const Shape& shape, const Shape& order, std::initializer_list<const Array*> arrays) {
  for (const Index axis : order) {
    if (shape[axis] == 1) continue;
    const Index from_end = axis - shape.size();
    Offsets along{};
    std::transform(arrays.begin(), arrays.end(), along.begin(), [&](const Array* array) {
      return array->rank() >= -from_end && array->shape()[from_end] > 1 ? array->strides()[from_end] : 0;
    });
    bool merges = !shape_.empty();
    for (std::size_t a = 0; a < along.size(); ++a) merges = merges && steps()[a] == along[a] * shape[axis];
    if (!merges) shape_.push_back(1);
    shape_[-1] *= shape[axis];
    strides_[static_cast<std::size_t>(shape_.size() - 1)] = along;
  }
  if (shape_.size() >= 2) return;
  strides_[1] = shape_.empty() ? Offsets{1, 1, 1, 1} : strides_[0];
  strides_[0] = {};
  shape_ = {1, shape_.numel()};
}

void Walk::take_rows_along(int axis) {
  std::rotate(shape_.begin() + axis, shape_.begin() + axis + 1, shape_.end() - 1);
  std::rotate(strides_.begin() + axis, strides_.begin() + axis + 1, strides_.begin() + shape_.size() - 1);
}

void Walk::run(Callback<const Tile&> body, Index cost) const {
  constexpr Index grain = 64;  // Threads then share no cache line, and their vectors stay aligned.
  const Index count = shape_.numel();
  parallel_for(ceil_div(count, grain), grain * cost,
               [&](Index begin, Index end) { run_range(body, begin * grain, std::min(end * grain, count)); });
}

void Walk::run_range(Callback<const Tile&> body, Index begin, Index end) const {
  if (begin >= end) return;
  const int last = shape_.size() - 1;
  Shape position = shape_;
  Offsets at{};
  Index rest = begin;
  for (int axis = last; axis >= 0; rest /= shape_[axis--]) advance(at, axis, position[axis] = rest % shape_[axis]);

  while (begin < end) {
    const Index columns = std::min(shape_[-1] - position[-1], end - begin);
    const bool whole_rows = columns == shape_[-1];
    const Index rows = whole_rows ? std::min(shape_[-2] - position[-2], (end - begin) / columns) : 1;
    body({at, rows, columns});
    begin += rows * columns;
    // Count up like an odometer.
    Index by = whole_rows ? rows : columns;
    for (int axis = whole_rows ? last - 1 : last; axis >= 0; --axis, by = 1) {
      advance(at, axis, by);
      if ((position[axis] += by) < shape_[axis]) break;
      advance(at, axis, -std::exchange(position[axis], 0));
    }
  }
}

Tiling::Tiling(const Walk& whole, Index most_rows, Index most_columns)
    : walk(whole),
      height(std::min(walk.shape()[-2], most_rows)),
      width(std::min(walk.shape()[-1], most_columns)),
      counts(walk.shape()) {
  counts[-2] = ceil_div(counts[-2], height);
  counts[-1] = ceil_div(counts[-1], width);
}

Tile Tiling::tile(Index number, Shape& position) const {
  const int last = counts.size() - 1;
  Offsets at{};
  for (int axis = last; axis >= 0; number /= counts[axis--]) {
    position[axis] = number % counts[axis];
    walk.advance(at, axis, position[axis] * (axis == last ? width : axis == last - 1 ? height : 1));
  }
  return {at, std::min(height, walk.shape()[-2] - position[-2] * height),
          std::min(width, walk.shape()[-1] - position[-1] * width)};
}

}  // namespace tarn::core
