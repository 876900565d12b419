#include "augment.hpp"

#include <cmath>

#include "../shapes.hpp"
#include "check.hpp"

TARN_EXERCISE(augment) {
  const auto [images, labels] = shapes(40, 0.1);
  const auto [test_images, test_labels] = shapes(1000, 0.1);
  // A picture of NaN leaves a trace wherever it goes.
  const Tensor marked = tarn::cat({tarn::full({1, 1, 16, 16}, NAN), images.slice(0, 1, 40)});
  bool in_place = true;
  for (int draw = 0; draw < 50; ++draw)
    in_place = in_place && !tarn::isnan(augmented(marked.clone()).slice(0, 1, 40)).any().item<bool>();
  expect(in_place, "each picture stays in its place in the batch, beside its label");

  const nn::Sequential model(nn::Conv2d(1, 8, 3), nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(),
                             nn::Linear(8 * 7 * 7, 4));
  tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.005});
  for (int step = 0; step < 600; ++step) {
    optimizer.zero_grad();
    tarn::cross_entropy(model(augmented(images)), labels).backward();
    optimizer.step();
  }
  const auto accuracy = (model(test_images).argmax(1) == test_labels).sum().item<int>() / 10;
  expect(accuracy >= 70, tarn::text("70% of new pictures or more are right: ", accuracy, '%'));
}
