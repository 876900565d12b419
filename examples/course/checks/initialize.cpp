#include "initialize.hpp"

#include <cmath>

#include "check.hpp"

TARN_EXERCISE(initialize) {
  for (const double slope : {1.0, 0.0, 0.5}) {
    for (const tarn::Shape& shape : {tarn::Shape{200, 50, 1, 1}, {50, 80, 3, 3}}) {
      const Tensor y =
          tarn::leaky_relu(tarn::conv2d(tarn::randn({20, shape[1], 9, 9}), random_weight(shape, slope)), slope);
      const auto size = tarn::sqrt((y * y).mean()).item<double>();
      expect(std::abs(size - 1) < 0.05,
             tarn::text("a weight of shape ", shape, " and a slope of ", slope, " keep a size of 1: it becomes ", size,
                        ", and after 20 such layers ", std::pow(size, 20)),
             "An output sums inputs * height * width products. Half of the values are multiplied by the slope, and so "
             "their squares by its square.");
    }
  }
}
