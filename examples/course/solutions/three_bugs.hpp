// A solution of ../exercises/three_bugs.hpp.
#pragma once

#include <tarn/tarn.hpp>

namespace three_bugs {

namespace nn = tarn::nn;
using tarn::Tensor;

struct Net : nn::Layer {
  // The first bug: without add(), these layers were not among the parameters.
  nn::Sequential& features = add("features", nn::Sequential(nn::Conv2d(1, 16, 3), nn::ReLU(), nn::Conv2d(16, 16, 3),
                                                            nn::ReLU(), nn::AdaptiveMaxPool2d(1), nn::Flatten()));
  nn::Linear& head = add("head", nn::Linear(16, 4));

  // The second: cross_entropy takes logits, and applies the softmax itself.
  Tensor forward(const Tensor& pixels) const override { return head(features(pixels / 255)); }
};

inline void train(Net& model, const Tensor& images, const Tensor& labels) {
  tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.01});
  for (int step = 0; step < 300; ++step) {
    const Tensor batch = tarn::randint(0, images.size(0), {32});
    optimizer.zero_grad();  // The third: each step used the sum of all gradients so far.
    tarn::cross_entropy(model(tarn::index_select(images, 0, batch)), tarn::index_select(labels, 0, batch)).backward();
    optimizer.step();
  }
}

}  // namespace three_bugs
