// The smallest network, one neuron, gives y = sigmoid(w * x + b), where sigmoid(z) = 1 / (1 + exp(-z)) squeezes any
// number into the range from 0 to 1. Its loss is -log(y). Work out the loss's slopes on paper, and write them here.
// You need sigmoid'(z) = y * (1 - y), and log'(y) = 1 / y.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>

namespace chain_rule {

struct Slopes {
  double by_w, by_b, by_x;
};

inline Slopes slopes(double w, double b, double x) {
  const double y = 1 / (1 + std::exp(-(w * x + b)));
  return {y, y, y};  // Your turn.
}

}  // namespace chain_rule
