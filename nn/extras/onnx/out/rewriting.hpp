// A traced model, rewritten for small machines: with constants and norms folded, and in 8-bit integers.
#pragma once

#include "builder.hpp"

namespace tarn::onnx {

/// The graph that `save_onnx` writes.
Builder graph_for_onnx(const nn::Module& model, const nn::Forward& forward, const std::vector<Tensor>& examples,
                       const nn::OnnxOptions& options);
/// The same for exactly the examples' shapes, after `fold`, and after `quantize` if there is data.
Builder graph_for_c(const nn::Module& model, const nn::Forward& forward, const std::vector<Tensor>& examples,
                    const nn::OnnxOptions& options);

/// Makes initializers of all that does not depend on the inputs, and moves batch norms into the layers before them.
void fold(Builder& graph);
/// Puts QuantizeLinear and DequantizeLinear around the layers of a folded graph. The data has samples of each input.
void quantize(Builder& graph, const std::vector<Tensor>& data);

/// The outputs of one node.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);
/// The factors and the shifts that a BatchNormalization comes to. Undefined unless its weights are among the inputs.
std::pair<Tensor, Tensor> as_affine(const Node& norm, const std::vector<Tensor>& inputs);
/// The window, if the node is a Conv whose filters are that times the waves of the Fourier transform. Else undefined.
Tensor fourier_window(const Node& node, const Tensor& weight);
/// Whether the output has only elements of the inputs.
inline bool only_moves(const Node& node) {
  return is_one_of(node, {"Identity", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Slice", "Gather",
                          "GatherElements", "DepthToSpace", "Concat"});
}

/// What the passes look up in a model, as it was when this was made.
struct Uses {
  explicit Uses(const Model& model);
  /// Undefined unless it is an initializer.
  Tensor constant(const std::string& name) const { return constants.contains(name) ? constants.at(name) : Tensor(); }

  std::map<std::string, Tensor> constants;
  std::map<std::string, std::size_t> makers;  ///< Positions among the nodes.
  std::map<std::string, int> counts;          ///< Being an output of the model counts too.
};

}  // namespace tarn::onnx
