// A solution of ../exercises/traceable.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace traceable {

namespace nn = tarn::nn;
using tarn::Tensor;

struct Limit : nn::Layer {
  Tensor forward(const Tensor& x) const override { return x / tarn::clamp_min(tarn::abs(x).max(), 1); }
};

}  // namespace traceable
