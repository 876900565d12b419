// A U-Net (Ronneberger et al., arXiv 1505.04597) of two levels, which gives class scores for each pixel of any image.
#include "compare.hpp"

struct DoubleConv : nn::Sequential {
  DoubleConv(Index in, Index out)
      : Sequential(nn::Conv2d(in, out, 3, {.padding = 1, .bias = false, .padding_mode = tarn::PadMode::reflect}),
                   nn::BatchNorm2d(out), nn::ReLU(), nn::Conv2d(out, out, 3, {.padding = 1, .bias = false}),
                   nn::BatchNorm2d(out), nn::ReLU()) {}
};

// It has two inputs, so it is a Module and not a Layer.
struct Up : nn::Module {
  Up(Index in, Index out)
      : up(add("up", nn::ConvTranspose2d(in, out, 2, {.stride = 2}))), conv(add("conv", DoubleConv(in, out))) {}

  Tensor operator()(const Tensor& below, const Tensor& skip) const {
    const Tensor x = up(below);
    // Pooling dropped the last row or column of an odd size.
    const Tensor padded = tarn::pad(x, {0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)});
    return conv(tarn::cat({skip, padded}, 1));
  }

  nn::ConvTranspose2d& up;
  DoubleConv& conv;
};

struct UNet : nn::Layer {
  DoubleConv& stem = add("stem", DoubleConv(3, 4));
  DoubleConv& down1 = add("down1", DoubleConv(4, 8));
  DoubleConv& down2 = add("down2", DoubleConv(8, 16));
  Up& up2 = add("up2", Up(16, 8));
  Up& up1 = add("up1", Up(8, 4));
  nn::Conv2d& head = add("head", nn::Conv2d(4, 2, 1));

  Tensor forward(const Tensor& x) const override {
    const Tensor full = stem(x);
    const Tensor half = down1(tarn::max_pool2d(full, 2));
    const Tensor quarter = down2(tarn::max_pool2d(half, 2));
    return head(up1(up2(quarter, half), full));
  }
};

int main(int argc, char** argv) {
  UNet model;
  return compare(argc, argv, model, [&](const Tensor& images) { return model(images); });
}
