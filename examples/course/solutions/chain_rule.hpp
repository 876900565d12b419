// A solution of ../exercises/chain_rule.hpp.
#pragma once

#include <tarn/tarn.hpp>

#include <cmath>

namespace chain_rule {

struct Slopes {
  double by_w, by_b, by_x;
};

inline Slopes slopes(double w, double b, double x) {
  const double y = 1 / (1 + std::exp(-(w * x + b)));
  const double by_y = -1 / y;
  const double by_z = by_y * y * (1 - y);
  return {by_z * x, by_z, by_z * w};
}

}  // namespace chain_rule
