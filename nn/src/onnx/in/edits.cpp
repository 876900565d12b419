#include "edits.hpp"

#include <set>

namespace tarn::onnx {
namespace {

std::string unused_name(const Model& model, std::string name) {
  std::set<std::string> used{model.inputs[0].name};
  for (const Initializer& tensor : model.initializers) used.insert(tensor.name);
  for (const Node& node : model.nodes) used.insert(node.outputs.begin(), node.outputs.end());
  while (used.contains(name)) name += '_';
  return name;
}

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

// The shape shows it for pictures. Otherwise such a graph moves the channels to the front before it convolves.
bool has_channels_last(const Model& model) {
  const Shape shape = model.inputs[0].shape.value_or(Shape());
  if (model.producer == "tarn" || shape.size() < 3) return false;
  const auto could_be_colours = [](Index size) { return size == 1 || size == 3; };
  if (shape.size() == 4 && could_be_colours(shape[1]) != could_be_colours(shape[3])) return could_be_colours(shape[3]);
  std::set<std::string> unmoved{model.inputs[0].name};
  for (const Node& node : model.nodes) {
    const auto is_unmoved = [&](const std::string& name) { return unmoved.contains(name); };
    if (std::none_of(node.inputs.begin(), node.inputs.end(), is_unmoved) || node.op == "Shape") continue;
    if (is_one_of(node, {"Conv", "Gemm", "MatMul"})) return false;
    if (node.op == "Reshape" && shape.size() > 3) return shape[-1] == 1 && shape[1] != 1;
    if (node.attributes.contains("perm")) {
      const Ints& axes = std::get<Ints>(node.attributes.at("perm"));
      return axes.size() > 2 && axes[1] == std::ssize(axes) - 1;
    }
    unmoved.insert(node.outputs.begin(), node.outputs.end());
  }
  return false;
}

void start_with(Model& model, const std::string& op, const Attributes& attributes) {
  const std::string name = unused_name(model, "examples");
  model.nodes.insert(model.nodes.begin(), {op, {name}, {std::exchange(model.inputs[0].name, name)}, attributes});
}

void end_with(Model& model, const std::string& op) {
  const std::string name = unused_name(model, "features");
  model.nodes.push_back({op, {model.outputs[0].name}, {name}});
  model.outputs[0].name = name;
}

}  // namespace

Model for_examples(Model model, const Shape& example) {
  Port& input = model.inputs[0];
  Shape shape = input.shape.value_or(Shape());
  if (has_channels_last(model)) {
    Ints order{0};
    for (int axis = 2; axis < shape.size(); ++axis) order.push_back(axis);
    order.push_back(1);
    start_with(model, "Transpose", {{"perm", order}});
    input.shape = shape.without(-1).with(1, shape[-1]);
  }
  if (input.dtype == uint8) start_with(model, "Cast", {{"to", code_of(std::exchange(input.dtype, float32))}});
  if (!example.empty()) input.shape = example.with(0, shape.empty() ? -1 : shape[0]);
  return model;
}

Model logits(Model model) {
  std::string last = model.outputs[0].name;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (node->outputs[0] != last) continue;
    if (!is_one_of(*node, {"Identity", "Cast", "Flatten", "Reshape", "Squeeze"})) {
      if (is_one_of(*node, {"Softmax", "LogSoftmax", "Sigmoid"})) *node = {"Identity", node->inputs, node->outputs};
      break;
    }
    last = node->inputs[0];
  }
  const Shape shape = model.outputs[0].shape.value_or(Shape());
  if (shape.size() > 2 && std::count(shape.begin() + 2, shape.end(), 1) == shape.size() - 2) {
    end_with(model, "Flatten");
    model.outputs[0].shape = shape.sub(0, 2);
  }
  return model;
}

// A convolution whose output is still joined with another, as in a residual block, is no head.
Model without_head(Model model) {
  const auto is_layer = [](const Node& node) { return is_one_of(node, {"Gemm", "MatMul", "Conv"}); };
  const auto joins = [](const Node& node) { return is_one_of(node, {"Add", "Sum", "BatchNormalization"}); };
  const auto head = std::find_if(model.nodes.rbegin(), model.nodes.rend(), is_layer);
  check(head != model.nodes.rend(), model.source, ": the graph has no Gemm, MatMul or Conv that could be its head");
  const bool has_head = head->op != "Conv" || std::none_of(model.nodes.rbegin(), head, joins);
  const bool gives_maps = has_head ? head->op == "Conv" : model.outputs[0].shape.value_or(Shape()).size() > 2;
  model.outputs[0] = {has_head ? head->inputs[0] : model.outputs[0].name, model.outputs[0].dtype};
  if (gives_maps) end_with(model, "GlobalAveragePool");
  end_with(model, "Flatten");
  return model;
}

}  // namespace tarn::onnx
