// Small ONNX graphs, written out node by node.
#pragma once

#include "onnx/model.hpp"
#include "support.hpp"

/// From x to y.
inline onnx::Model graph_with(std::vector<onnx::Node> nodes, std::vector<onnx::Initializer> weights = {},
                              const std::optional<Shape>& input = {}, Index opset = 17) {
  return {.opset = opset,
          .inputs = {{"x", float32, input}},
          .outputs = {{"y"}},
          .initializers = std::move(weights),
          .nodes = std::move(nodes)};
}

inline nn::OnnxModel parsed(const onnx::Model& model) {
  return nn::OnnxModel::parse(onnx::write_model(model), "m.onnx");
}

inline Tensor integers(const onnx::Ints& values) { return from_vector(values, {std::ssize(values)}); }

inline std::string keys_of(const NamedTensors& tensors) {
  std::set<std::string> keys;
  for (const auto& entry : tensors) keys.insert(entry.first);
  return joined(keys, " ");
}
