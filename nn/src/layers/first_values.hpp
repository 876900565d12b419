#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn::nn {

/// Overwrites `tensor` with uniform or normal numbers, times `scale`, plus `shift`. It remembers that for a while, so
/// that `detail::draw_in_order` can draw them again.
Tensor fill_at_random(const Tensor& tensor, bool is_normal, double scale, double shift);

}  // namespace tarn::nn
