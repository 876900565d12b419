// What the default models are made of. docs/training.md and the tasks' pages give them in words.
#pragma once

#include "json_layers.hpp"

namespace tarn::training {

/// A list of JSON layers that keeps track of the shape that they give.
class Stack {
 public:
  Stack(const Shape& input, double width) : channels_(input[0]), size_(input.without(0)), width_(width) {}

  /// Hidden layers have their usual channels times the width, as a multiple of 8.
  Index widened(Index channels) const;
  /// (C, spatial...) of the last layer.
  Shape shape() const { return size_.with(0, channels_); }
  Index longest() const { return *std::max_element(size_.begin(), size_.end()); }

  /// With batch norm and the activation. Max pooling goes before those, which then have less to do.
  void convolve(Index channels, Index kernel, Index pool, bool padded = true);
  /// Two convolutions with a shortcut around them.
  void residual(Index channels);
  /// Halves the size, adds what `inner` adds, and comes back up to be added to what went in, as a level of a U-Net
  /// does.
  void detour(Index factor, const std::function<void()>& inner);
  /// A convolution of one pixel, with nothing after it.
  void project(Index channels);
  void upsample(const Shape& size, bool is_linear);
  void whiten(Index stride);
  /// From samples to decibels by mel band and frame, with masking.
  void log_mel(Index sample_rate, bool masks_time);
  /// Makes channels of a spectrogram's bands.
  void fold_bands();
  void lp_pool();
  /// To at most these sizes, or this size along each axis.
  void pool_and_flatten(const char* type, const Shape& most);
  void linear(Index features);
  void normalize_and_activate();
  void add(const std::string& type, nlohmann::json arguments = nlohmann::json::object());

  std::string to_text() const { return model_text(layers_); }

  const char* activation = "ReLU";

 private:
  std::string with_rank(const char* name) const { return text(name, std::max(size_.size(), 1), 'd'); }
  std::vector<Index> shrink(Index factor);

  Index channels_;
  Shape size_;
  double width_;
  nlohmann::json layers_ = nlohmann::json::array();
};

/// What a default model depends on.
struct ModelOutline {
  Shape input;
  Index sample_rate, outputs, examples;
  bool thorough;
  double width;
};

/// Says whether each of some patterns is anywhere in an input.
std::string classifier_for(const ModelOutline& wanted);
/// For measurements and tags from plain features.
std::string perceptron_for(const ModelOutline& wanted, double dropout);
/// Keeps how much there is of each pattern, and roughly where.
std::string regressor_for(const ModelOutline& wanted);
/// Gives logits for each place of its input.
std::string unet_for(const ModelOutline& wanted);

}  // namespace tarn::training
