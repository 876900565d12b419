// Step 6: convolution as one matrix product. Read chapter 4.
#include <cmath>

#include "pond/pond.hpp"

namespace pond {

Index output_size(Index input_size, const Windows& windows) {
  return (input_size + 2 * windows.padding - windows.kernel) / windows.stride + 1;
}

namespace {

// (C, N, H, W) with the padding around it.
Array padded_zeros(const Shape& shape, Index padding) {
  return zeros({shape[1], shape[0], shape[2] + 2 * padding, shape[3] + 2 * padding});
}

// The part that is not padding, as (N, C, H, W).
Array middle_of(const Array& padded, const Shape& shape, Index padding) {
  return permute(slice(slice(padded, 2, padding, shape[2]), 3, padding, shape[3]), {1, 0, 2, 3});
}

// Gives `visit` two views (C, N, output height, output width) for each tap: where it lies in each of the arrays.
void each_tap(const Array& padded, const Array& unfolded, Index stride,
              void (*visit)(const Array& in_padded, const Array& in_unfolded)) {
  for (Index i = 0; i < unfolded.shape[1]; ++i) {
    for (Index j = 0; j < unfolded.shape[2]; ++j) {
      Array tap = slice(slice(unfolded, 1, i, 1), 2, j, 1);
      for (Shape* list : {&tap.shape, &tap.strides}) list->erase(list->begin() + 1, list->begin() + 3);
      visit(slice(slice(padded, 2, i, tap.shape[2], stride), 3, j, tap.shape[3], stride), tap);
    }
  }
}

}  // namespace

Array unfold(const Array& x, const Windows& windows) {
  const Array padded = padded_zeros(x.shape, windows.padding);
  add_into(middle_of(padded, x.shape, windows.padding), x);
  Array unfolded = zeros({x.shape[1], windows.kernel, windows.kernel, x.shape[0], output_size(x.shape[2], windows),
                          output_size(x.shape[3], windows)});
  each_tap(padded, unfolded, windows.stride,
           [](const Array& in_padded, const Array& in_unfolded) { add_into(in_unfolded, in_padded); });
  return unfolded;
}

Array fold(const Array& unfolded, const Shape& shape, const Windows& windows) {
  const Array padded = padded_zeros(shape, windows.padding);
  each_tap(padded, unfolded, windows.stride, add_into);
  return middle_of(padded, shape, windows.padding);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Windows& windows) {
  const Array unfolded = unfold(x->value, windows);
  const Index filters = weight->value.shape[0], taps = numel(weight->value.shape) / filters;
  const Index pixels = numel(unfolded.shape) / taps;
  const Array rows = reshape(weight->value, {filters, taps}), columns = reshape(unfolded, {taps, pixels});
  const Array y =
      reshape(matmul_kernel(rows, columns), {filters, unfolded.shape[3], unfolded.shape[4], unfolded.shape[5]});
  return record(permute(y, {1, 0, 2, 3}), {x, weight}, [=](const Array& grad) {
    const Array of_product = reshape(permute(grad, {1, 0, 2, 3}), {filters, pixels});
    const Array of_weight = reshape(matmul_kernel(of_product, transpose(columns)), weight->value.shape);
    if (!x->requires_grad) return std::vector{Array(), of_weight};
    const Array of_unfolded = reshape(matmul_kernel(transpose(rows), of_product), unfolded.shape);
    return std::vector{fold(of_unfolded, x->value.shape, windows), of_weight};
  });
}

Conv2d::Conv2d(Index in_channels, Index out_channels, const Windows& how) : windows(how) {
  const auto inputs = static_cast<double>(in_channels * how.kernel * how.kernel);
  weight = parameter(randn({out_channels, in_channels, how.kernel, how.kernel}, std::sqrt(2 / inputs)));
}

}  // namespace pond
