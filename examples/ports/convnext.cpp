// The block of ConvNeXt (Liu et al., arXiv 2201.03545), with the keys of torchvision's CNBlock, between a stem and a
// norm.
#include "compare.hpp"

struct Block : nn::Layer {
  Block(Index channels, double drop)
      : layer_scale(parameter("layer_scale", tarn::full({channels, 1, 1}, 1e-6))),
        stochastic_depth(add("stochastic_depth", nn::StochasticDepth(drop, tarn::DepthMode::row))) {
    block.push_back(nn::Conv2d(channels, channels, 7, {.padding = 3, .groups = channels}));
    // Convolution leaves the channels last in memory, so neither permutation moves any data.
    block.push_back([](const Tensor& x) { return x.permute({0, 2, 3, 1}); });
    block.push_back(nn::LayerNorm(channels, {.eps = 1e-6}));
    block.push_back(nn::Linear(channels, 4 * channels));
    block.push_back(nn::GELU());
    block.push_back(nn::Linear(4 * channels, channels));
    block.push_back([](const Tensor& x) { return x.permute({0, 3, 1, 2}); });
  }

  Tensor forward(const Tensor& x) const override { return x + stochastic_depth(layer_scale * block(x)); }

  Tensor layer_scale;
  nn::Sequential& block = add("block", nn::Sequential());
  nn::StochasticDepth& stochastic_depth;
};

int main(int argc, char** argv) {
  nn::Sequential model(nn::Conv2d(3, 12, 4, {.stride = 4}), Block(12, 0.1), nn::LayerNorm2d(12, {.eps = 1e-6}));
  return compare(argc, argv, model, [&](const Tensor& images) { return model(images); });
}
