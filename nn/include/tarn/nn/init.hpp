// Initialisers. Each overwrites a tensor in place, whether or not it requires a gradient, and returns it.
#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn::nn::init {

Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);

}  // namespace tarn::nn::init
