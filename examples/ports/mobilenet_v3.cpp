// The block of MobileNetV3 (Howard et al., arXiv 1905.02244), with the keys of torchvision's InvertedResidual.
#include "compare.hpp"

struct SqueezeExcitation : nn::Layer {
  SqueezeExcitation(Index channels, Index squeezed)
      : fc1(add("fc1", nn::Conv2d(channels, squeezed, 1))), fc2(add("fc2", nn::Conv2d(squeezed, channels, 1))) {}

  Tensor forward(const Tensor& x) const override {
    const Tensor summary = tarn::adaptive_avg_pool2d(x, 1);
    return x * tarn::hardsigmoid(fc2(tarn::relu(fc1(summary))));
  }

  nn::Conv2d& fc1;
  nn::Conv2d& fc2;
};

struct InvertedResidual : nn::Layer {
  InvertedResidual(Index in, Index wide, Index out, Index kernel, Index stride) : residual(stride == 1 && in == out) {
    const nn::BatchNormOptions norm{.eps = 0.001, .momentum = 0.01};
    const nn::ConvOptions depthwise{.stride = stride, .padding = kernel / 2, .groups = wide, .bias = false};
    block.push_back(
        nn::Sequential(nn::Conv2d(in, wide, 1, {.bias = false}), nn::BatchNorm2d(wide, norm), nn::Hardswish()));
    block.push_back(
        nn::Sequential(nn::Conv2d(wide, wide, kernel, depthwise), nn::BatchNorm2d(wide, norm), nn::Hardswish()));
    block.push_back(SqueezeExcitation(wide, wide / 4));
    block.push_back(nn::Sequential(nn::Conv2d(wide, out, 1, {.bias = false}), nn::BatchNorm2d(out, norm)));
  }

  Tensor forward(const Tensor& x) const override {
    Tensor result = block(x);
    if (residual) result += x;
    return result;
  }

  nn::Sequential& block = add("block", nn::Sequential());
  bool residual;
};

int main(int argc, char** argv) {
  nn::Sequential model(InvertedResidual(8, 32, 12, 3, 2), InvertedResidual(12, 32, 12, 5, 1));
  return compare(argc, argv, model, [&](const Tensor& maps) { return model(maps); });
}
