#include "layers.hpp"

namespace tarn::hub {

const Shape& Layers::shape_of(const std::string& name, int rank) const {
  check(has(name), "model.safetensors lacks '", name, ".weight'");
  const Shape& shape = weights_.at(name + ".weight").shape();
  check(shape.size() == rank && shape.numel() > 0, "model.safetensors has '", name, ".weight' of shape ", shape,
        ", but it needs ", rank, " axes");
  return shape;
}

json Layers::conv(const std::string& name, Index stride, Index groups) {
  const Shape& shape = shape_of(name, 4);
  channels_ = shape[0];
  return {{"type", "Conv2d"},
          {"from", name},
          {"in_channels", shape[1] * groups},
          {"out_channels", shape[0]},
          {"kernel_size", shape[2]},
          {"stride", stride},
          {"padding", pads_as_tensorflow ? json("same") : json(shape[2] / 2)},
          {"groups", groups},
          {"bias", weights_.contains(name + ".bias")}};
}

json Layers::grouped_conv(const std::string& name, Index stride) {
  return conv(name, stride, channels_ / shape_of(name, 4)[1]);
}

json Layers::norm(const std::string& name) const {
  return {{"type", "BatchNorm2d"}, {"from", name}, {"num_features", shape_of(name, 1)[0]}, {"eps", eps}};
}

json Layers::gate(const std::string& reduce, const char* activation, const std::string& expand, const char* squash) {
  const json factors = {global_average(), conv(reduce), plain(activation), conv(expand), plain(squash)};
  return {{"type", "Multiply"}, {"branches", {plain("Identity"), factors}}};
}

json Layers::head(const std::string& name) const {
  if (!has(name)) return plain("Identity");
  const Shape& shape = shape_of(name, 2);
  return {{"type", "Linear"}, {"from", name}, {"in_features", shape[1]}, {"out_features", shape[0]}};
}

void Layers::move_weights(json& layer, const std::string& key, TensorMap& into) {
  if (layer.is_array()) {
    for (std::size_t i = 0; i < layer.size(); ++i) move_weights(layer[i], text(key, i, '.'), into);
    return;
  }
  for (const char* part : {"body", "shortcut", "branches"}) {
    if (layer.contains(part)) move_weights(layer[part], text(key, part, '.'), into);
  }
  if (!layer.contains("from")) return;
  for (const char* member : {"weight", "bias", "running_mean", "running_var", "num_batches_tracked"}) {
    if (auto found = weights_.extract(text(layer["from"].get<std::string>(), '.', member)))
      into[key + member] = found.mapped();
  }
  layer.erase("from");
}

TensorMap Layers::take_weights(json& model) {
  TensorMap taken;
  move_weights(model, "", taken);
  if (!weights_.empty()) fail("model.safetensors has '", weights_.begin()->first, "', for which tarn knows no place");
  return taken;
}

}  // namespace tarn::hub
