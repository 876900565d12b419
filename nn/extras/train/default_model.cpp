// docs/training.md and photos.md give these rules in words, and docs/performance.md what they reach.
#include "../tasks/task.hpp"

namespace tarn::training {
namespace {

// After the FCN of Wang, Yan and Oates (2017): a global average finds a pattern wherever it is, with few weights to
// overfit. Pooling makes it cheap, and lets it see further.
void add_for_signals(Stack& stack, Index outputs) {
  while (stack.longest() > 2048) stack.convolve(16, 9, 4);
  stack.convolve(32, 9, stack.longest() > 512 ? 4 : 2);
  stack.convolve(64, 5, 2);
  stack.convolve(outputs > 32 ? 128 : 64, 5, 1);
  stack.pool_and_flatten("AdaptiveAvgPool", {1});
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
  stack.pool_and_flatten("AdaptiveMaxPool", {size.size() == 2 ? 3 : 2});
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
  stack.pool_and_flatten("AdaptiveAvgPool", {1});
}

// A pattern means the same at any time but not at any pitch, so only time is averaged away.
void add_for_sounds(Stack& stack, Index sample_rate) {
  stack.log_mel(sample_rate, true);
  stack.convolve(16, 3, 2);
  stack.convolve(32, 3, 2);
  stack.convolve(64, 3, 2);
  stack.residual(64);
  stack.pool_and_flatten("AdaptiveAvgPool", {4, 1});
}

// The way down and up again, below a level with so many channels. Skips are added, which is quicker than joining them.
void add_levels(Stack& stack, Index channels, int levels) {
  if (levels == 0 || stack.longest() < 8) return;
  const bool is_signal = stack.shape().size() == 2;
  const Index kernel = is_signal ? 5 : 3, deeper = std::min<Index>(2 * channels, 128);
  stack.detour(is_signal ? 4 : 2, [&] {
    stack.convolve(deeper, kernel, 1);
    add_levels(stack, deeper, levels - 1);
    stack.convolve(deeper, kernel, 1);
  });
}

void check_outline(const ModelOutline& wanted) {
  check(wanted.width >= 0.1 && wanted.width <= 16, "`width` must be from 0.1 to 16, got ", wanted.width);
  check(!wanted.input.empty() && wanted.input.size() <= 4 && wanted.input.numel() > 0 && wanted.outputs > 0,
        "there is no default model for examples of shape ", wanted.input, " and ", wanted.outputs,
        " outputs; give one with `model`");
}

}  // namespace

std::string classifier_for(const ModelOutline& wanted) {
  const auto& [input, sample_rate, outputs, examples, thorough, width] = wanted;
  Stack stack(input, is_photo(input) && thorough ? 2 * width : width);
  if (is_photo(input)) {
    add_for_photos(stack, outputs);
    stack.linear(outputs);
    return stack.to_text();
  }
  if (sample_rate > 0) {
    add_for_sounds(stack, sample_rate);
  } else if (input.size() == 1) {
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
  if (input.size() != 2 || sample_rate > 0) stack.add("Dropout", {{"p", 0.1}});
  stack.linear(outputs);
  return stack.to_text();
}

std::string perceptron_for(const ModelOutline& wanted, double dropout) {
  Stack stack(wanted.input, wanted.width);
  for (int layer = 0; layer < 3; ++layer) {
    stack.linear(stack.widened(128));
    stack.add("GELU");
    stack.add("Dropout", {{"p", dropout}});
  }
  stack.linear(wanted.outputs);
  return stack.to_text();
}

// Averages over a coarse grid serve both a count and a position.
std::string regressor_for(const ModelOutline& wanted) {
  Stack stack(wanted.input, wanted.width);
  if (wanted.sample_rate > 0) stack.log_mel(wanted.sample_rate, false);
  const bool is_signal = stack.shape().size() == 2;
  const Index kernel = is_signal ? 7 : 3;
  stack.convolve(16, kernel, stack.shape().without(0).numel() > 1024 ? 2 : 1);
  for (Index channels = 32; stack.longest() > 8; channels = 64)
    stack.convolve(channels, kernel, is_signal && stack.longest() > 64 ? 4 : 2);
  stack.convolve(64, kernel, 1);
  stack.pool_and_flatten("AdaptiveAvgPool",
                         wanted.sample_rate > 0 ? Shape{8, 1} : Shape{wanted.input.size() == 4 ? 2 : 4});
  stack.linear(stack.widened(64));
  stack.add("GELU");
  stack.linear(wanted.outputs);
  return stack.to_text();
}

// After Ronneberger, Fischer and Brox (arXiv 1505.04597).
std::string unet_for(const ModelOutline& wanted) {
  Stack stack(wanted.input, wanted.width);
  const bool is_sound = wanted.sample_rate > 0;
  if (is_sound) {
    stack.log_mel(wanted.sample_rate, false);
    stack.fold_bands();
  }
  const Index channels = stack.shape().size() == 2 ? 32 : stack.shape().size() == 3 ? 16 : 8;
  stack.convolve(channels, 3, 1);
  add_levels(stack, channels, stack.shape().size() == 3 ? 4 : 3);
  stack.convolve(channels, 3, 1);
  stack.project(wanted.outputs);
  if (is_sound) stack.upsample(wanted.input.without(0), true);
  return stack.to_text();
}

}  // namespace tarn::training

namespace tarn::nn {

std::string default_model(const Shape& input, Index outputs, Index examples, bool thorough, double width) {
  const training::ModelOutline wanted{input, 0, outputs, examples, thorough, width};
  training::check_outline(wanted);
  return training::classifier_for(wanted);
}

std::string default_model(const data::Source& source, bool thorough, double width) {
  const training::ModelOutline wanted{
      source.shape, source.conventions.sample_rate, std::ssize(source.classes), source.train.size(), thorough, width};
  training::check_outline(wanted);
  const Checkpoint about = training::about_model_for(source);
  return training::Task::of(about)->default_model(wanted);
}

}  // namespace tarn::nn
