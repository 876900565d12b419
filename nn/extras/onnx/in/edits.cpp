#include "edits.hpp"

namespace tarn::onnx {

Shape trial_shape(const Model& model) {
  Shape shape = model.inputs[0].shape.value_or(Shape());
  check(!shape.empty(), model.source, ": the file does not give the input's shape; set it with for_examples");
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0) shape[axis] = axis == 0 ? 1 : shape.size() > 4 ? 64 : 224;
  }
  return shape;
}

std::string unused_name(const Model& model, std::string name) {
  std::set<std::string> used{model.inputs[0].name};
  for (const Initializer& tensor : model.initializers) used.insert(tensor.name);
  for (const Node& node : model.nodes) used.insert(node.outputs.begin(), node.outputs.end());
  while (used.contains(name)) name += '_';
  return name;
}

std::string add_integers(Model& model, const Ints& values) {
  model.initializers.push_back({unused_name(model, "integers"), tensor_of(values)});
  return model.initializers.back().name;
}

}  // namespace tarn::onnx
