// Changes to a sorted graph with one input and one output, which make it a part of a classifier.
#pragma once

#include "../model.hpp"

namespace tarn::onnx {

/// Each is what the OnnxModel's member of that name does.
Model for_examples(Model model, const Shape& example);
Model logits(Model model);
Model without_head(Model model);

}  // namespace tarn::onnx
