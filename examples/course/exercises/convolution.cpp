// Step 6: convolution as one matrix product. Read chapter 4.
#include <cmath>

#include "pond/pond.hpp"

namespace pond {

Index output_size(Index input_size, const Windows& windows) {
  // The formula is in chapter 4.
  todo("output_size");
}

Array unfold(const Array& x, const Windows& windows) {
  // result[c][i][j][n][row][column] is x[n][c][row * stride + i - padding][column * stride + j - padding], or 0 if
  // that is outside x. Six loops on the pointers of contiguous arrays will do. Or copy x into the middle of larger
  // zeros: then, for one tap (i, j), all windows together are two slices of that, which `add_into` can copy.
  todo("unfold");
}

Array fold(const Array& unfolded, const Shape& shape, const Windows& windows) {
  // The same walk, with the copy turned round. Windows overlap, so add. `unfolded` is contiguous.
  todo("fold");
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Windows& windows) {
  // Reshape the weight to (output channels, C * kernel * kernel), and the unfolded input to a matrix with as many
  // rows. Their product, by `matmul_kernel`, is (output channels, N, height, width) once it is reshaped, so swap its
  // first two axes. The backward function undoes each of those steps. If x requires no gradient, skip that product and
  // return Array() for it.
  todo("conv2d");
}

Conv2d::Conv2d(Index in_channels, Index out_channels, const Windows& how) : windows(how) {
  // As for Linear. Here one output has in_channels * kernel * kernel inputs.
  todo("Conv2d::Conv2d");
}

}  // namespace pond
