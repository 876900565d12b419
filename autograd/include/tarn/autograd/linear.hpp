#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

/// (..., m, k) times (..., k, n) gives (..., m, n), with the leading axes broadcast. As in NumPy, a vector counts as a
/// row on the left and a column on the right. Both sides have one floating dtype.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x times the transposed weight, plus the bias if there is one: (..., in), (out, in) and (out) give (..., out).
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// A sum of products in Einstein's notation, as in `einsum("bik,bjk->bij", {a, b})`. Each letter names an axis, `...`
/// stands for any others, and those that the output lacks are summed over. Without `->`, the output has the letters
/// that come once, in the order of the alphabet. Sizes of 1 broadcast. The operands are multiplied from left to right.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

namespace detail {
/// The same, but `check_room`, unless it is empty, first sees the shape of each product.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& tensors,
              const std::function<void(const Shape&)>& check_room);
}  // namespace detail

}  // namespace tarn
