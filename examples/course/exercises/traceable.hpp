// This layer scales its input down if any value is larger than 1 in size. It is right, but nn::compile must stop in the
// middle of it. Say the same in ops alone.
#pragma once

#include <tarn/tarn.hpp>

namespace traceable {

namespace nn = tarn::nn;
using tarn::Tensor;

struct Limit : nn::Layer {
  Tensor forward(const Tensor& x) const override {
    const auto peak = tarn::abs(x).max().item<float>();  // Your turn.
    return peak > 1 ? x / peak : x;
  }
};

}  // namespace traceable
