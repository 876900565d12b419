// This compiles and runs, and learns next to nothing. It has three bugs: find them with nn::summary, and with
// chapter 7's table of what you see and what to suspect. The images have pixels from 0 to 255.
#pragma once

#include <tarn/tarn.hpp>

namespace three_bugs {

namespace nn = tarn::nn;
using tarn::Tensor;

struct Net : nn::Layer {
  nn::Sequential features{nn::Conv2d(1, 16, 3),     nn::ReLU(),   nn::Conv2d(16, 16, 3), nn::ReLU(),
                          nn::AdaptiveMaxPool2d(1), nn::Flatten()};
  nn::Linear& head = add("head", nn::Linear(16, 4));

  Tensor forward(const Tensor& pixels) const override { return tarn::softmax(head(features(pixels / 255)), 1); }
};

inline void train(Net& model, const Tensor& images, const Tensor& labels) {
  tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.01});
  for (int step = 0; step < 300; ++step) {
    const Tensor batch = tarn::randint(0, images.size(0), {32});
    tarn::cross_entropy(model(tarn::index_select(images, 0, batch)), tarn::index_select(labels, 0, batch)).backward();
    optimizer.step();
  }
}

}  // namespace three_bugs
