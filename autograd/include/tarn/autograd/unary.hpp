// Elementwise functions of one tensor, one for each row of core/unary_table.hpp. Those before `sqrt` keep integers,
// and the others turn them into float32.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn {

#define TARN_UNARY(name, ...) Tensor name(const Tensor& x);
#define TARN_UNARY_INNER(...)
#include <tarn/core/unary_table.hpp>

}  // namespace tarn
