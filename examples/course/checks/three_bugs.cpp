#include "three_bugs.hpp"

#include "../shapes.hpp"
#include "check.hpp"

TARN_EXERCISE(three_bugs) {
  const auto as_pixels = [](const Tensor& x) { return tarn::clamp(x, 0, 1) * 255; };
  const auto [images, labels] = shapes(2000, 0.1);
  const auto [test_images, test_labels] = shapes(1000, 0.1);
  Net model;
  train(model, as_pixels(images), labels);
  const Tensor logits = model(as_pixels(test_images));
  const auto accuracy = (logits.argmax(1) == test_labels).sum().item<int>() / 10;
  const auto loss = tarn::cross_entropy(logits, test_labels).item<double>();
  expect(accuracy >= 95, tarn::text("95% of new pictures or more are right: ", accuracy, '%'));
  expect(loss < 0.1, tarn::text("their loss is below 0.1: ", loss));
  // A gradient of one batch is small once the model is right.
  const auto size = tarn::vector_norm(model.head.weight.grad()).item<double>();
  expect(size < 1, tarn::text("the head's last gradient is shorter than 1: ", size));
}
