// What makes a sorted graph with one input and one output a part of a classifier. examples.cpp has its input's side,
// and heads.cpp its output's.
#pragma once

#include "interpreter.hpp"

namespace tarn::onnx {

/// Each is what the OnnxModel's member of that name does.
Model for_examples(Model model, const Shape& example);
std::optional<data::Normalization> normalization_for(const Model& model, nn::OnnxData kind);
std::optional<bool> gives_probabilities(const Model& model);
Model logits(Model model);
Model without_head(const Interpreter& whole, const std::string& features);

// What both sides need, from edits.cpp.

/// Which tensors depend on the input's values, and the layers among the nodes that make them.
class Flow {
 public:
  explicit Flow(const Model& model);

  /// The node's inputs that do.
  std::vector<std::string> data_of(const Node& node) const;
  /// Whether it is a convolution or a product of data and weights.
  bool is_layer(const Node& node) const;

 private:
  std::set<std::string> varying_;
};

/// The input's shape, with usual sizes for those that are free.
Shape trial_shape(const Model& model);
/// The wanted name, or one like it that no tensor has.
std::string unused_name(const Model& model, std::string name);
/// Adds an initializer, and gives its name.
std::string add_integers(Model& model, const Ints& values);

}  // namespace tarn::onnx
