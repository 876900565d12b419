#include "residual.hpp"

#include "../shapes.hpp"
#include "check.hpp"

TARN_EXERCISE(residual) {
  const Tensor x = tarn::randn({1, 8, 1, 2});
  expect_close(Block()(x).flatten(), x.flatten(), "a new block changes nothing",
               "Return x, plus the branch times a factor that starts at 0.");
  if (failures > 0) return;

  nn::Sequential blocks;
  for (int i = 0; i < 12; ++i) blocks.push_back(Block());
  // The blocks must do the work: a mean of linear filters cannot tell the shapes apart.
  const nn::Sequential model(nn::Conv2d(1, 8, 2, {.stride = 2}), blocks, nn::AdaptiveAvgPool2d(1), nn::Flatten(),
                             nn::Linear(8, 4));
  tarn::optim::Adam optimizer(model.parameters());
  tarn::optim::OneCycleLR schedule(optimizer, 0.01, 800);
  for (int step = 0; step < 800; ++step) {
    const auto [images, labels] = shapes(32, 0.1);
    optimizer.zero_grad();
    tarn::cross_entropy(model(images), labels).backward();
    optimizer.step();
    schedule.step();
  }
  const auto [images, labels] = shapes(500, 0.1);
  const auto accuracy = (model(images).argmax(1) == labels).sum().item<int>() / 5;
  expect(accuracy >= 80, tarn::text("a stack of 12 blocks gets 80% right or more; yours gets ", accuracy, '%'),
         "The factor learns only if it is made by `parameter`.");
}
