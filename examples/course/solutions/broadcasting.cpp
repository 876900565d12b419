// Step 2: arithmetic that broadcasts. Read "Broadcasting" in chapter 1.
#include <algorithm>
#include <stdexcept>

#include "pond/pond.hpp"

namespace pond {

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  const Index missing = std::ssize(shape) - std::ssize(shorter);
  for (Index axis = 0; axis < std::ssize(shorter); ++axis) {
    Index& size = shape[missing + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != size && shorter[axis] != 1) throw std::invalid_argument("the shapes do not broadcast");
  }
  return shape;
}

Array expand(const Array& x, const Shape& shape) {
  Array view{x.storage, x.data, shape, Shape(shape.size(), 0)};
  const Index missing = std::ssize(shape) - std::ssize(x.shape);
  for (Index axis = 0; axis < std::ssize(x.shape); ++axis) {
    if (x.shape[axis] == shape[missing + axis]) view.strides[missing + axis] = x.strides[axis];
  }
  return view;
}

Array sum_to(const Array& x, const Shape& shape) {
  Array sums = zeros(shape);
  add_into(expand(sums, x.shape), x);
  return sums;
}

Array map(const Array& x, float (*function)(float)) {
  const Array input = contiguous(x);
  Array result = zeros(x.shape);
  std::transform(input.data, input.data + numel(x.shape), result.data, function);
  return result;
}

namespace {

// `operation` is a function of two floats.
template <class Operation>
Array combine(const Array& a, const Array& b, Operation operation) {
  const Shape shape = broadcast_shapes(a.shape, b.shape);
  const Array left = contiguous(expand(a, shape)), right = contiguous(expand(b, shape));
  Array result = zeros(shape);
  std::transform(left.data, left.data + numel(shape), right.data, result.data, operation);
  return result;
}

}  // namespace

Array operator+(const Array& a, const Array& b) { return combine(a, b, std::plus<float>()); }
Array operator-(const Array& a, const Array& b) { return combine(a, b, std::minus<float>()); }
Array operator*(const Array& a, const Array& b) { return combine(a, b, std::multiplies<float>()); }
Array operator/(const Array& a, const Array& b) { return combine(a, b, std::divides<float>()); }

Array plain_matmul(const Array& a, const Array& b) {
  const Index rows = a.shape[0], depth = a.shape[1], columns = b.shape[1];
  Array c = zeros({rows, columns});
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      float sum = 0;
      for (Index k = 0; k < depth; ++k)
        sum += a.data[i * a.strides[0] + k * a.strides[1]] * b.data[k * b.strides[0] + j * b.strides[1]];
      c.data[i * columns + j] = sum;
    }
  }
  return c;
}

}  // namespace pond
