// The closing project: a pooling layer of your own, which halves the height and the width. Chapter 10 has ideas.
#pragma once

#include <tarn/tarn.hpp>

namespace project {

using tarn::Tensor;

struct MyPool : tarn::nn::Layer {
  // Your turn. It may have parameters, as in: Tensor a = parameter("a", tarn::zeros({1}));
  Tensor forward(const Tensor& x) const override { return tarn::windows2d(x, 2).amax(-1); }
};

// Raise this when a difference is too close to call.
constexpr tarn::Index seeds = 5;

}  // namespace project
