#pragma once

#include <tarn/autograd/safetensors.hpp>

#include "../train/json_layers.hpp"

namespace tarn::hub {

using nlohmann::json, training::plain;

/// Makes the layers of a JSON model to fit the weights in a hub's file, which so decide all widths and depths. A layer
/// has the name of its weights in that file under the key "from", until `take_weights` removes that.
class Layers {
 public:
  explicit Layers(TensorMap weights) : weights_(std::move(weights)) {}

  /// Whether the file has a weight for the layer of this name.
  bool has(const std::string& name) const { return weights_.contains(name + ".weight"); }
  /// Of the last convolution's output.
  Index channels() const { return channels_; }

  json conv(const std::string& name, Index stride = 1, Index groups = 1);
  /// One that follows the last convolution, in as many groups as its weight leaves room for.
  json grouped_conv(const std::string& name, Index stride);
  json norm(const std::string& name) const;
  /// Squeeze-and-excitation: the channels' means decide by how much each is multiplied.
  json gate(const std::string& reduce, const char* activation, const std::string& expand, const char* squash);
  /// A file without this layer is of a network that ends in its features. It gets an Identity.
  json head(const std::string& name) const;

  /// The weights under the model's keys. Throws if the model has no place for one.
  TensorMap take_weights(json& model);

  bool pads_as_tensorflow = false;
  double eps = 1e-5;

 private:
  const Shape& shape_of(const std::string& name, int rank) const;
  void move_weights(json& layer, const std::string& key, TensorMap& into);

  TensorMap weights_;
  Index channels_ = 0;
};

inline json global_average() { return {{"type", "AdaptiveAvgPool2d"}, {"output_size", 1}}; }

inline void append(json& layers, std::initializer_list<json> more) {
  std::copy(more.begin(), more.end(), std::back_inserter(layers));
}

}  // namespace tarn::hub
