// A model with several inputs and outputs, of several kinds.
#pragma once

#include <tarn/autograd/math.hpp>
#include <tarn/nn/containers.hpp>
#include <tarn/nn/conv.hpp>
#include <tarn/nn/layers.hpp>
#include <tarn/nn/norm.hpp>

/// Both pictures go through one body, and the first is masked. It gives their distance, and the first one's classes.
struct Twins : tarn::nn::Module {
  using Tensor = tarn::Tensor;
  tarn::nn::Sequential& body =
      add("body", tarn::nn::Sequential(tarn::nn::Conv2d(2, 8, 3), tarn::nn::BatchNorm2d(8), tarn::nn::ReLU(),
                                       tarn::nn::Flatten(), tarn::nn::Linear(8 * 4 * 4, 5)));
  tarn::nn::Linear& head = add("head", tarn::nn::Linear(5, 3));

  std::pair<Tensor, Tensor> forward(const Tensor& left, const Tensor& right, const Tensor& mask) const {
    const Tensor first = body(where(mask, left, 0));
    return {abs(first - body(right)).sum(1), head(first)};
  }
};
