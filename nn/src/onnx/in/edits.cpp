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

const Node* maker_of(const Model& model, const std::string& name) {
  const auto makes_it = [&](const Node& node) { return node.outputs[0] == name; };
  const auto found = std::find_if(model.nodes.begin(), model.nodes.end(), makes_it);
  return found != model.nodes.end() ? &*found : nullptr;
}

// Such a graph moves the channels to the front before it convolves.
bool has_channels_last(const Model& model) {
  std::set<std::string> unmoved{model.inputs[0].name};
  for (const Node& node : model.nodes) {
    const auto is_unmoved = [&](const std::string& name) { return unmoved.contains(name); };
    if (std::none_of(node.inputs.begin(), node.inputs.end(), is_unmoved) || node.op == "Shape") continue;
    const Shape shape = model.inputs[0].shape.value_or(Shape());
    if (shape.size() < 3 || node.op == "Conv" || node.op == "Gemm" || node.op == "MatMul") return false;
    if (node.op == "Reshape" && shape.size() > 3)
      return shape[-1] == 1 && shape[1] != 1;  // One channel needs no moving.
    const auto order = node.attributes.find("perm");
    if (order != node.attributes.end()) {
      const Ints& axes = std::get<Ints>(order->second);
      return axes.size() > 2 && axes[1] == std::ssize(axes) - 1;
    }
    unmoved.insert(node.outputs.begin(), node.outputs.end());
  }
  return false;
}

void end_with(Model& model, const std::string& op) {
  const std::string name = unused_name(model, "features");
  model.nodes.push_back({op, {model.outputs[0].name}, {name}});
  model.outputs[0].name = name;
}

}  // namespace

Model for_examples(Model model, const Shape& example) {
  Port& input = model.inputs[0];
  if (input.shape && has_channels_last(model)) {
    const int rank = input.shape->size();
    Ints order{0};
    for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
    order.push_back(1);
    const std::string name = unused_name(model, "channels_first");
    model.nodes.insert(model.nodes.begin(), {"Transpose", {name}, {input.name}, {{"perm", order}}});
    input = {name, input.dtype, input.shape->without(rank - 1).with(1, (*input.shape)[-1])};
  }
  if (!example.empty()) input.shape = example.with(0, input.shape && !input.shape->empty() ? (*input.shape)[0] : -1);
  return model;
}

Model logits(Model model) {
  const Node* last = maker_of(model, model.outputs[0].name);
  while (last != nullptr && last->op == "Identity") last = maker_of(model, last->inputs[0]);
  if (last != nullptr && (last->op == "Softmax" || last->op == "LogSoftmax")) model.outputs[0].name = last->inputs[0];
  return model;
}

Model without_head(Model model) {
  const auto is_layer = [](const Node& node) { return node.op == "Gemm" || node.op == "MatMul" || node.op == "Conv"; };
  const auto head = std::find_if(model.nodes.rbegin(), model.nodes.rend(), is_layer);
  check(head != model.nodes.rend(), model.source, ": the graph has no Gemm, MatMul or Conv that could be its head");
  model.outputs[0] = {head->inputs[0], model.outputs[0].dtype};
  if (head->op == "Conv") end_with(model, "GlobalAveragePool");
  end_with(model, "Flatten");
  return model;
}

}  // namespace tarn::onnx
