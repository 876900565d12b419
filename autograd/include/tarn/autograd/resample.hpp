// The op under interpolation, padding and windows, for those who make tables of their own.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/resample.hpp>

namespace tarn {

/// Runs the passes. Their gradient is the same passes turned round.
Tensor resample(const char* op, const Tensor& x, core::Resampling passes);

}  // namespace tarn
