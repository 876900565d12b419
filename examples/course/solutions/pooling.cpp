// Step 7: max pooling, with the indices that its gradient needs. Read chapter 5.
#include <algorithm>

#include "pond/pond.hpp"

namespace pond {

namespace {

Index winner_in(const float* plane, Index height, Index width, Index top, Index left, Index kernel) {
  const Index first_row = std::max<Index>(top, 0), first_column = std::max<Index>(left, 0);
  Index best = first_row * width + first_column;
  for (Index row = first_row; row < std::min(top + kernel, height); ++row) {
    for (Index column = first_column; column < std::min(left + kernel, width); ++column)
      best = plane[row * width + column] > plane[best] ? row * width + column : best;
  }
  return best;
}

}  // namespace

Maxima max_pool_with_indices(const Array& x, const Windows& windows) {
  const Array input = contiguous(x);
  const Index height = x.shape[2], width = x.shape[3];
  const Index rows = output_size(height, windows), columns = output_size(width, windows);
  Maxima maxima{zeros({x.shape[0], x.shape[1], rows, columns}), {}};
  float* next = maxima.values.data;
  for (const float* plane = input.data; plane < input.data + numel(x.shape); plane += height * width) {
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) {
        const Index top = row * windows.stride - windows.padding, left = column * windows.stride - windows.padding;
        maxima.indices.push_back(winner_in(plane, height, width, top, left, windows.kernel));
        *next++ = plane[maxima.indices.back()];
      }
    }
  }
  return maxima;
}

Array max_unpool(const Array& values, const std::vector<Index>& indices, const Shape& shape) {
  const Array source = contiguous(values);
  Array result = zeros(shape);
  const Index windows_in_plane = values.shape[2] * values.shape[3], plane_size = shape[2] * shape[3];
  for (Index i = 0; i < std::ssize(indices); ++i)
    result.data[i / windows_in_plane * plane_size + indices[i]] += source.data[i];
  return result;
}

Tensor max_pool2d(const Tensor& x, const Windows& windows) {
  const Maxima maxima = max_pool_with_indices(x->value, windows);
  return record(maxima.values, {x},
                [=](const Array& grad) { return std::vector{max_unpool(grad, maxima.indices, x->value.shape)}; });
}

}  // namespace pond
