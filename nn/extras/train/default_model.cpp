// docs/training.md and photos.md give these rules in words, and docs/performance.md what they reach.
#include <tarn/nn/fit.hpp>

#include "json_layers.hpp"
#include "recipe.hpp"

namespace tarn::nn {
namespace {

using nlohmann::json;

// A list of JSON layers that keeps track of the shape that they give.
class Stack {
 public:
  Stack(const Shape& input, double width) : channels_(input[0]), size_(input.begin() + 1, input.end()), width_(width) {}

  // Hidden layers have their usual channels times the width, as a multiple of 8.
  Index widened(Index channels) const {
    return 8 * std::max<Index>(std::lround(static_cast<double>(channels) * width_ / 8), 1);
  }

  Index longest() const { return *std::max_element(size_.begin(), size_.end()); }

  // Max pooling goes before the norm and the ReLU, which then have less to do.
  void convolve(Index channels, Index kernel, Index pool, bool padded = true) {
    add(with_rank("Conv"), {{"in_channels", std::exchange(channels_, widened(channels))},
                            {"out_channels", channels_},
                            {"kernel_size", kernel},
                            {"padding", padded ? kernel / 2 : 0},
                            {"bias", false}});
    for (Index& length : size_) length -= padded ? 0 : kernel - 1;
    if (pool > 1) add(with_rank("MaxPool"), {{"kernel_size", shrink(pool)}});
    normalize_and_activate();
  }

  // Two convolutions with a shortcut around them.
  void residual(Index channels) {
    json outer = std::exchange(layers_, json::array());
    convolve(channels, 3, 1);
    convolve(channels, 3, 1);
    add("Residual", {{"body", std::exchange(layers_, std::move(outer))}});
  }

  void whiten(Index stride) {
    add("Whiten2d", {{"in_channels", channels_}, {"kernel_size", 2}, {"stride", stride}});
    add("ReLU");
    channels_ *= 8;
    for (Index& length : size_) length = core::ceil_div(length, stride);
  }

  void lp_pool() { add(with_rank("LPPool"), {{"norm_type", 2}, {"kernel_size", shrink(2)}}); }

  void pool_and_flatten(const char* type, Index most) {
    for (Index& length : size_) length = std::min(length, most);
    add(with_rank(type), {{"output_size", size_}});
    add("Flatten");
    channels_ *= Shape(std::exchange(size_, {})).numel();
  }

  void linear(Index features) {
    add("Linear", {{"in_features", std::exchange(channels_, features)}, {"out_features", features}});
  }

  void normalize_and_activate() {
    add(with_rank("BatchNorm"), {{"num_features", channels_}});
    add(activation);
  }

  void add(const std::string& type, json arguments = json::object()) {
    arguments["type"] = type;
    layers_.push_back(arguments);
  }

  std::string to_text() const { return training::model_text(layers_); }

  const char* activation = "ReLU";

 private:
  std::string with_rank(const char* name) const { return text(name, std::max<std::size_t>(size_.size(), 1), 'd'); }

  // The pooling's kernel, which spares the axes that are short already.
  std::vector<Index> shrink(Index factor) {
    std::vector<Index> kernel;
    for (Index& length : size_) length /= kernel.emplace_back(length >= 2 * factor ? factor : 1);
    return kernel;
  }

  Index channels_;
  std::vector<Index> size_;
  double width_;
  json layers_ = json::array();
};

// After the FCN of Wang, Yan and Oates (2017): a global average finds a pattern wherever it is, with few weights to
// overfit. Pooling makes it cheap, and lets it see further.
void add_for_signals(Stack& stack, Index outputs) {
  while (stack.longest() > 2048) stack.convolve(16, 9, 4);
  stack.convolve(32, 9, stack.longest() > 512 ? 4 : 2);
  stack.convolve(64, 5, 2);
  stack.convolve(outputs > 32 ? 128 : 64, 5, 1);
  stack.pool_and_flatten("AdaptiveAvgPool", 1);
}

// Small images have their detail in single pixels, so they get two convolutions before any pooling.
void add_for_images_and_volumes(Stack& stack, const Shape& size) {
  const bool is_small_image = size.size() == 2 && size.numel() <= 2048;
  const bool padded = !is_small_image || std::min(size[0], size[1]) < 24;
  stack.convolve(16, 3, is_small_image ? 1 : 2, padded);
  stack.convolve(32, 3, 2, padded);
  Index channels = 64;
  for (; stack.longest() > 8; channels = 128) {
    stack.convolve(channels, 3, 1);
    stack.lp_pool();
  }
  stack.convolve(channels, 3, 1);
  stack.pool_and_flatten("AdaptiveMaxPool", size.size() == 2 ? 3 : 2);
}

// After the network of Keller Jordan's "94% on CIFAR-10 in 3.29 Seconds on a Single GPU" (arXiv 2404.00498). Each stage
// halves the picture and doubles the channels. The global average lets it train on smaller pictures.
void add_for_photos(Stack& stack, Index outputs) {
  stack.activation = "GELU";
  stack.whiten(stack.longest() >= 48 ? 2 : 1);
  stack.convolve(32, 3, 2);
  stack.convolve(32, 3, 1);
  Index channels = 64;
  for (; stack.longest() >= 12; channels = std::min<Index>(2 * channels, 256)) {
    stack.convolve(channels, 3, 2);
    stack.residual(channels);
  }
  stack.convolve(channels, 3, 2);
  stack.residual(channels);
  if (outputs > channels / 4) stack.convolve(std::min<Index>(4 * outputs, 1024), 1, 1);
  stack.pool_and_flatten("AdaptiveAvgPool", 1);
}

}  // namespace

std::string default_model(const Shape& input, Index outputs, Index examples, bool thorough, double width) {
  check(width >= 0.1 && width <= 16, "`width` must be from 0.1 to 16, got ", width);
  check(!input.empty() && input.size() <= 4 && input.numel() > 0 && outputs > 0,
        "there is no default model for examples of shape ", input, " and ", outputs, " outputs; give one with `model`");
  const bool is_photo = training::is_photo(input);
  Stack stack(input, is_photo && thorough ? 2 * width : width);
  if (is_photo) {
    add_for_photos(stack, outputs);
    stack.linear(outputs);
    return stack.to_text();
  }
  if (input.size() == 1) {
    for (const Index features : {128, 64}) {
      stack.linear(stack.widened(features));
      stack.add("ReLU");
    }
  } else if (input.size() == 2) {
    add_for_signals(stack, outputs);
  } else {
    add_for_images_and_volumes(stack, input.without(0));
  }
  // A hidden layer pays only with much data.
  if ((thorough || width > 1) && examples >= 10'000 && input.size() > 1) {
    stack.linear(stack.widened(128));
    stack.normalize_and_activate();
  }
  if (input.size() != 2) stack.add("Dropout", {{"p", 0.1}});
  stack.linear(outputs);
  return stack.to_text();
}

}  // namespace tarn::nn
