#include "stack.hpp"

#include <cmath>

#include "../readers/visuals.hpp"

namespace tarn::training {

using nlohmann::json;

Index Stack::widened(Index channels) const {
  return 8 * std::max<Index>(std::lround(static_cast<double>(channels) * width_ / 8), 1);
}

void Stack::convolve(Index channels, Index kernel, Index pool, bool padded) {
  add(with_rank("Conv"), {{"in_channels", std::exchange(channels_, widened(channels))},
                          {"out_channels", channels_},
                          {"kernel_size", kernel},
                          {"padding", padded ? kernel / 2 : 0},
                          {"bias", false}});
  for (Index& length : size_) length -= padded ? 0 : kernel - 1;
  if (pool > 1) add(with_rank("MaxPool"), {{"kernel_size", shrink(pool)}});
  normalize_and_activate();
}

void Stack::residual(Index channels) {
  json outer = std::exchange(layers_, json::array());
  convolve(channels, 3, 1);
  convolve(channels, 3, 1);
  add("Residual", {{"body", std::exchange(layers_, std::move(outer))}});
}

void Stack::detour(Index factor, const std::function<void()>& inner) {
  const Shape before = shape();
  json outer = std::exchange(layers_, json::array());
  add(with_rank("MaxPool"), {{"kernel_size", shrink(factor)}});
  inner();
  project(before[0]);
  upsample(before.without(0), false);
  add("Residual", {{"body", std::exchange(layers_, std::move(outer))}});
}

void Stack::project(Index channels) {
  add(with_rank("Conv"),
      {{"in_channels", std::exchange(channels_, channels)}, {"out_channels", channels}, {"kernel_size", 1}});
}

// With whole factors, the model takes other sizes too.
void Stack::upsample(const Shape& size, bool is_linear) {
  std::vector<Index> factors;
  factors.reserve(static_cast<std::size_t>(size.size()));
  for (int axis = 0; axis < size.size(); ++axis)
    factors.push_back(size[axis] % size_[axis] == 0 ? size[axis] / size_[axis] : 0);
  json arguments{{"mode", is_linear ? "linear" : "nearest"}};
  if (std::ranges::count(factors, 0) == 0) {
    arguments["scale_factor"] = factors;
  } else {
    arguments["size"] = std::vector(size.begin(), size.end());
  }
  add("Upsample", arguments);
  size_ = size;
}

void Stack::whiten(Index stride) {
  add("Whiten2d", {{"in_channels", channels_}, {"kernel_size", 2}, {"stride", stride}});
  add("ReLU");
  channels_ *= 8;
  for (Index& length : size_) length = core::ceil_div(length, stride);
}

// The masks come after the norm, where zero is the mean.
void Stack::log_mel(Index sample_rate, bool masks_time) {
  const nn::MelSpectrogramOptions mel = data::usual_mel_options(sample_rate);
  check(size_[0] >= mel.n_fft, "the default model for sounds needs a `tile` of at least ", mel.n_fft, " samples, got ",
        size_[0]);
  add("MelSpectrogram",
      {{"sample_rate", sample_rate}, {"n_fft", mel.n_fft}, {"hop_length", *mel.hop_length}, {"n_mels", mel.n_mels}});
  add("AmplitudeToDB", {{"top_db", 80}});
  size_ = {mel.n_mels, size_[0] / *mel.hop_length + 1};
  add("BatchNorm2d", {{"num_features", channels_}});
  add("FrequencyMasking", {{"freq_mask_param", mel.n_mels / 8}});
  if (masks_time) add("TimeMasking", {{"time_mask_param", std::min<Index>(size_[1] / 10, 20)}});
}

void Stack::fold_bands() {
  add("Flatten", {{"start_dim", 1}, {"end_dim", 2}});
  channels_ *= size_[0];
  size_ = size_.without(0);
}

void Stack::lp_pool() { add(with_rank("LPPool"), {{"norm_type", 2}, {"kernel_size", shrink(2)}}); }

void Stack::pool_and_flatten(const char* type, const Shape& most) {
  for (int axis = 0; axis < size_.size(); ++axis) size_[axis] = std::min(size_[axis], most[most.size() > 1 ? axis : 0]);
  add(with_rank(type), {{"output_size", std::vector(size_.begin(), size_.end())}});
  add("Flatten");
  channels_ *= std::exchange(size_, {}).numel();
}

void Stack::linear(Index features) {
  add("Linear", {{"in_features", std::exchange(channels_, features)}, {"out_features", features}});
}

void Stack::normalize_and_activate() {
  add(with_rank("BatchNorm"), {{"num_features", channels_}});
  add(activation);
}

void Stack::add(const std::string& type, json arguments) {
  arguments["type"] = type;
  layers_.push_back(arguments);
}

// The pooling's kernel, which spares the axes that are short already.
std::vector<Index> Stack::shrink(Index factor) {
  std::vector<Index> kernel;
  for (Index& length : size_) length /= kernel.emplace_back(length >= 2 * factor ? factor : 1);
  return kernel;
}

}  // namespace tarn::training
