#include "array/walk.hpp"

namespace tarn::core {

Walk::Walk(std::initializer_list<const Array*> arrays) {
  const auto add_axis = [&](Index size, const Offsets& strides) {
    bool merges = !shape_.empty();
    for (std::size_t a = 0; a < 3; ++a) merges = merges && strides_[a][-1] == strides[a] * size;
    if (!merges) {
      shape_.push_back(1);
      for (Shape& list : strides_) list.push_back(0);
    }
    shape_[-1] *= size;
    for (std::size_t a = 0; a < 3; ++a) strides_[a][-1] = strides[a];
  };
  const Array& first = **arrays.begin();
  for (const Index axis : first.memory_order()) {
    Offsets strides{};
    std::transform(arrays.begin(), arrays.end(), strides.begin(), [&](const Array* a) { return a->strides()[axis]; });
    if (first.shape()[axis] != 1) add_axis(first.shape()[axis], strides);
  }
  if (shape_.empty()) add_axis(1, {1, 1, 1});
}

void Walk::run(Callback<const Offsets&, Index> body, Index cost) const {
  parallel_for(shape_.numel(), cost, [&](Index begin, Index end) { run_range(body, begin, end); });
}

void Walk::run_range(Callback<const Offsets&, Index> body, Index begin, Index end) const {
  Shape position = shape_;
  Offsets starts{};
  const auto move = [&](int axis, Index by) {
    for (std::size_t a = 0; a < 3; ++a) starts[a] += by * strides_[a][axis];
  };
  Index rest = begin;
  for (int axis = shape_.size() - 1; axis >= 0; rest /= shape_[axis--])
    move(axis, position[axis] = rest % shape_[axis]);

  while (begin < end) {
    Index advance = std::min(shape_[-1] - position[-1], end - begin);
    body(starts, advance);
    begin += advance;
    // Count up like an odometer.
    for (int axis = shape_.size() - 1; axis >= 0; --axis, advance = 1) {
      move(axis, advance);
      if ((position[axis] += advance) < shape_[axis]) break;
      move(axis, -std::exchange(position[axis], 0));
    }
  }
}

}  // namespace tarn::core
