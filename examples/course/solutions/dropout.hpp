// Write dropout. `tarn::rand_like(x)` gives uniform numbers from 0 to 1, and a comparison gives 0s and 1s.
#pragma once

#include <tarn/tarn.hpp>

namespace dropout {

using tarn::Tensor;

struct Dropout : tarn::nn::Layer {
  explicit Dropout(double share) : p(share) {}

  Tensor forward(const Tensor& x) const override { return is_training() ? x * (tarn::rand_like(x) >= p) / (1 - p) : x; }

  double p;  // The share of the values to drop.
};

}  // namespace dropout
