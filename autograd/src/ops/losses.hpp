#pragma once

#include <tarn/autograd/losses.hpp>
#include <tarn/autograd/ops/shared.hpp>

namespace tarn {

/// The losses as they are, their sum, or their sum over `count`.
Tensor reduced(std::string_view op, const Tensor& losses, Reduction reduction, double count);

}  // namespace tarn
