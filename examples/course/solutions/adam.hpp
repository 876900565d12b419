// A solution of ../exercises/adam.hpp.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>

namespace adam {

using tarn::Tensor;

struct Adam {
  void step() {
    const tarn::NoGrad no_grad;
    ++steps;
    const Tensor g = parameter.grad();
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    // Both means start at 0, and so are too small at first.
    const Tensor mean = m / (1 - std::pow(0.9, steps));
    const Tensor mean_square = v / (1 - std::pow(0.999, steps));
    parameter -= rate * mean / (tarn::sqrt(mean_square) + 1e-8);
  }

  Tensor parameter;
  double rate;
  Tensor m = tarn::zeros_like(parameter), v = tarn::zeros_like(parameter);
  int steps = 0;
};

}  // namespace adam
