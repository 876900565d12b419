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

/// The input's shape, with usual sizes for those that are free.
Shape trial_shape(const Model& model);
/// The wanted name, or one like it that no tensor has.
std::string unused_name(const Model& model, std::string name);
/// Adds an initializer, and gives its name.
std::string add_integers(Model& model, const Ints& values);

}  // namespace tarn::onnx
