// A solution of ../exercises/gated_pool.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace gated_pool {

namespace nn = tarn::nn;
using tarn::Tensor;

struct GatedPool : nn::Layer {
  Tensor mask = parameter("mask", tarn::zeros({4}));

  Tensor forward(const Tensor& x) const override {
    const Tensor windows = tarn::windows2d(x, 2);
    const Tensor share = tarn::sigmoid((mask * windows).sum(-1));
    return share * windows.amax(-1) + (1 - share) * windows.mean(-1);
  }
};

}  // namespace gated_pool
