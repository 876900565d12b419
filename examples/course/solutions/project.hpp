// The closing project: a pooling layer of your own, which halves the height and the width. Chapter 10 has ideas.
#pragma once

#include <tarn/tarn.hpp>

namespace project {

using tarn::Tensor;

struct MyPool : tarn::nn::Layer {
  Tensor spread = parameter("spread", tarn::ones({1}));

  // The mean, and a learned multiple of how much the window's values differ.
  Tensor forward(const Tensor& x) const override {
    const Tensor windows = tarn::windows2d(x, 2);
    return windows.mean(-1) + spread * tarn::sqrt(windows.var(-1) + 1e-3);
  }
};

// Raise this when a difference is too close to call.
constexpr tarn::Index seeds = 5;

}  // namespace project
