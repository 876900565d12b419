// Step 1: a strided tensor. Read chapter 1, and pond/pond.hpp for what each function must do.
#include <algorithm>

#include "pond/pond.hpp"

namespace pond {

Index numel(const Shape& shape) {
  Index count = 1;
  for (const Index size : shape) count *= size;
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  Index stride = 1;
  for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Array full(const Shape& shape, float value) {
  const std::shared_ptr<float[]> storage(new float[numel(shape)]);
  std::fill_n(storage.get(), numel(shape), value);
  return {storage, storage.get(), shape, dense_strides(shape)};
}

float& at(const Array& x, const Shape& position) {
  Index offset = 0;
  for (Index axis = 0; axis < std::ssize(position); ++axis) offset += position[axis] * x.strides[axis];
  return x.data[offset];
}

Array permute(const Array& x, const Shape& axes) {
  Array view = x;
  for (Index axis = 0; axis < std::ssize(axes); ++axis) {
    view.shape[axis] = x.shape[axes[axis]];
    view.strides[axis] = x.strides[axes[axis]];
  }
  return view;
}

Array slice(const Array& x, Index axis, Index start, Index count, Index step) {
  Array view = x;
  view.data += start * x.strides[axis];
  view.shape[axis] = count;
  view.strides[axis] *= step;
  return view;
}

namespace {

void add_from_axis(const Array& to, const Array& from, Index axis, float* target, const float* source) {
  const Index size = to.shape[axis], target_step = to.strides[axis], source_step = from.strides[axis];
  if (axis + 1 < std::ssize(to.shape)) {
    for (Index i = 0; i < size; ++i)
      add_from_axis(to, from, axis + 1, target + i * target_step, source + i * source_step);
  } else {
    for (Index i = 0; i < size; ++i) target[i * target_step] += source[i * source_step];
  }
}

}  // namespace

void add_into(const Array& to, const Array& from) {
  if (to.shape.empty()) {
    *to.data += *from.data;
  } else {
    add_from_axis(to, from, 0, to.data, from.data);
  }
}

Array contiguous(const Array& x) {
  if (x.strides == dense_strides(x.shape)) return x;
  Array copy = zeros(x.shape);
  add_into(copy, x);
  return copy;
}

Array reshape(const Array& x, const Shape& shape) {
  Array view = contiguous(x);
  view.shape = shape;
  view.strides = dense_strides(shape);
  return view;
}

}  // namespace pond
