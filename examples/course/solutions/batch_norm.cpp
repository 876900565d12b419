// Step 8: batch normalisation. Read "Normalisation" in chapter 6, which has all the formulas.
#include <cmath>

#include "pond/pond.hpp"

namespace pond {

Array channel_mean(const Array& x) {
  const Index count = numel(x.shape) / x.shape[1];
  return sum_to(x, {x.shape[1], 1, 1}) / scalar(static_cast<float>(count));
}

BatchNorm2d::BatchNorm2d(Index channels) {
  const Shape shape{channels, 1, 1};
  weight = parameter(full(shape, 1));
  bias = parameter(zeros(shape));
  running_mean = zeros(shape);
  running_variance = full(shape, 1);
}

Tensor BatchNorm2d::forward(const Tensor& x, bool training) {
  const Array mean = training ? channel_mean(x->value) : running_mean;
  const Array centred = x->value - mean;
  const Array variance = training ? channel_mean(centred * centred) : running_variance;
  if (training) {
    const Index count = numel(centred.shape) / centred.shape[1];
    const Array unbiased = variance * scalar(static_cast<float>(count) / static_cast<float>(count - 1));
    running_mean = scalar(0.9F) * running_mean + scalar(0.1F) * mean;
    running_variance = scalar(0.9F) * running_variance + scalar(0.1F) * unbiased;
  }
  const Array deviation = map(variance, [](float value) { return std::sqrt(value + 1e-5F); });
  const Array z = centred / deviation;
  const Tensor normalized = record(z, {x}, [=](const Array& grad) {
    if (!training) return std::vector{grad / deviation};
    return std::vector{(grad - channel_mean(grad) - z * channel_mean(grad * z)) / deviation};
  });
  return add(multiply(normalized, weight), bias);
}

}  // namespace pond
