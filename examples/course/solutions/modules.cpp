// Step 4: layers and a loss. Read "Modules" and "A loss" in chapter 3.
#include <algorithm>
#include <cmath>

#include "pond/pond.hpp"

namespace pond {

Linear::Linear(Index inputs, Index outputs) {
  weight = parameter(randn({inputs, outputs}, std::sqrt(2.0 / static_cast<double>(inputs))));
  bias = parameter(zeros({outputs}));
}

Tensor Linear::forward(const Tensor& x, bool /*training*/) { return add(matmul(x, weight), bias); }

Tensor Flatten::forward(const Tensor& x, bool /*training*/) {
  const Shape& shape = x->value.shape;
  return reshape(x, {shape[0], numel(shape) / shape[0]});
}

Tensor Sequential::forward(const Tensor& x, bool training) {
  Tensor y = x;
  for (const auto& layer : layers) y = layer->forward(y, training);
  return y;
}

std::vector<Tensor> Sequential::parameters() const {
  std::vector<Tensor> all;
  for (const auto& layer : layers) std::ranges::copy(layer->parameters(), std::back_inserter(all));
  return all;
}

Tensor cross_entropy(const Tensor& logits, const std::vector<Index>& labels) {
  const Array x = contiguous(logits->value), slopes = zeros(x.shape);
  const Index count = x.shape[0], classes = x.shape[1];
  float total = 0;
  for (Index n = 0; n < count; ++n) {
    const float* row = x.data + n * classes;
    float* slope = slopes.data + n * classes;
    const float largest = *std::max_element(row, row + classes);
    float sum = 0;
    for (Index k = 0; k < classes; ++k) sum += std::exp(row[k] - largest);
    for (Index k = 0; k < classes; ++k) slope[k] = std::exp(row[k] - largest) / sum;
    slope[labels[n]] -= 1;
    total += std::log(sum) - (row[labels[n]] - largest);
  }
  const Array rows = scalar(static_cast<float>(count));
  return record(scalar(total) / rows, {logits}, [=](const Array& grad) { return std::vector{slopes * grad / rows}; });
}

}  // namespace pond
