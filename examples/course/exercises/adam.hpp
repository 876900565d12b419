// Write Adam (Kingma and Ba, 2015). With g the gradient, and t the number of the step from 1:
//
//   m = 0.9 m + 0.1 g              a running mean of the gradient
//   v = 0.999 v + 0.001 g g        and of its square
//   parameter -= rate * (m / (1 - 0.9^t)) / (sqrt(v / (1 - 0.999^t)) + 1e-8)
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
    parameter -= rate * g;  // Your turn: this is plain gradient descent.
  }

  Tensor parameter;
  double rate;
  Tensor m = tarn::zeros_like(parameter), v = tarn::zeros_like(parameter);
  int steps = 0;
};

}  // namespace adam
