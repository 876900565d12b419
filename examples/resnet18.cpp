// ResNet-18 with torchvision's key names. Usage: resnet18 WEIGHTS.safetensors IMAGE [LOGITS.npy]
// The weights can be those of timm/resnet18.a1_in1k on huggingface.co. It prints the five likeliest ImageNet classes.
#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;

namespace {

nn::Conv2d conv(Index in, Index out, Index kernel, Index stride) {
  return {in, out, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}};
}

struct Block : nn::Layer {
  Block(Index in, Index out)
      : conv1(add("conv1", conv(in, out, 3, out / in))),
        bn1(add("bn1", nn::BatchNorm2d(out))),
        conv2(add("conv2", conv(out, out, 3, 1))),
        bn2(add("bn2", nn::BatchNorm2d(out))),
        downsample(add("downsample",
                       in == out ? nn::Sequential() : nn::Sequential{conv(in, out, 1, 2), nn::BatchNorm2d(out)})) {}

  Tensor forward(const Tensor& x) const override {
    return tarn::relu(bn2(conv2(tarn::relu(bn1(conv1(x))))) + downsample(x));
  }

  nn::Conv2d& conv1;
  nn::BatchNorm2d& bn1;
  nn::Conv2d& conv2;
  nn::BatchNorm2d& bn2;
  nn::Sequential& downsample;
};

struct ResNet18 : nn::Layer {
  nn::Conv2d& conv1 = add("conv1", conv(3, 64, 7, 2));
  nn::BatchNorm2d& bn1 = add("bn1", nn::BatchNorm2d(64));
  nn::Sequential& layer1 = add("layer1", nn::Sequential(Block(64, 64), Block(64, 64)));
  nn::Sequential& layer2 = add("layer2", nn::Sequential(Block(64, 128), Block(128, 128)));
  nn::Sequential& layer3 = add("layer3", nn::Sequential(Block(128, 256), Block(256, 256)));
  nn::Sequential& layer4 = add("layer4", nn::Sequential(Block(256, 512), Block(512, 512)));
  nn::Linear& fc = add("fc", nn::Linear(512, 1000));  // For other classes: model.fc = nn::Linear(512, 5).

  Tensor forward(const Tensor& x) const override {
    const Tensor stem = tarn::max_pool2d(tarn::relu(bn1(conv1(x))), 3, {.stride = 2, .padding = 1});
    return fc(tarn::adaptive_avg_pool2d(layer4(layer3(layer2(layer1(stem)))), 1).flatten(1));
  }
};

// ImageNet's usual steps: the short side to 256, the middle 224x224, and each colour normalised.
Tensor prepare(const std::string& path) {
  const tarn::Shape shape = tarn::load_image(path).shape();
  const Index side = std::min(shape[1], shape[2]);
  Tensor image = tarn::load_image(path, {.channels = 3, .size = {shape[1] * 256 / side, shape[2] * 256 / side}});
  for (const Index axis : {1, 2}) image = image.slice(axis, (image.size(axis) - 224) / 2, (image.size(axis) + 224) / 2);
  return tarn::data::Normalization{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}}(image.unsqueeze(0) / 255);
}

}  // namespace

int main(int argc, char** argv) try {
  tarn::check(argc == 3 || argc == 4, "usage: resnet18 WEIGHTS.safetensors IMAGE [LOGITS.npy]");
  const std::vector<std::string> files = tarn::utf8_arguments(argc, argv);
  ResNet18 model;
  model.load_state_dict(tarn::load_safetensors(files[1]));
  model.eval();
  const tarn::NoGrad no_grad;
  const Tensor logits = model(prepare(files[2]))[0];
  if (argc == 4) tarn::save_npy(files[3], logits);
  const auto [probabilities, classes] = tarn::topk(tarn::softmax(logits, 0), 5);
  for (Index i = 0; i < 5; ++i) std::cout << "class " << classes[i] << ": " << probabilities.at<float>({i}) << '\n';
} catch (const tarn::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
