// Step 1: a strided tensor. Read chapter 1, and pond/pond.hpp for what each function must do.
#include <algorithm>

#include "pond/pond.hpp"

namespace pond {

Index numel(const Shape& shape) {
  // Multiply the sizes.
  todo("numel");
}

Shape dense_strides(const Shape& shape) {
  // The last axis has stride 1. Each axis before it steps over everything that comes after.
  todo("dense_strides");
}

Array full(const Shape& shape, float value) {
  // `std::shared_ptr<float[]> storage(new float[count])` allocates, and `storage.get()` is its first element.
  todo("full");
}

float& at(const Array& x, const Shape& position) {
  // Start at x.data, and let each axis add its share of the offset.
  todo("at");
}

Array permute(const Array& x, const Shape& axes) {
  // `Array view = x;` shares the memory. Change only the view's shape and strides.
  todo("permute");
}

Array slice(const Array& x, Index axis, Index start, Index count, Index step) {
  // Three things change: where the view begins, one size and one stride.
  todo("slice");
}

void add_into(const Array& to, const Array& from) {
  // There may be any number of axes, so write a helper that loops over one axis and calls itself for the next. Give it
  // a pointer into each array. Nearly all of pond's copying will go through here, so make the last axis a plain loop
  // on those pointers, and do not call `at` for each element. A single number has no axis at all.
  todo("add_into");
}

Array contiguous(const Array& x) {
  // Compare the strides with the dense ones. To copy is to add into zeros.
  todo("contiguous");
}

Array reshape(const Array& x, const Shape& shape) {
  // A contiguous array can be read in any shape that has as many elements.
  todo("reshape");
}

}  // namespace pond
