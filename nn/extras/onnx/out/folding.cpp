#include <numbers>

#include "../in/operators.hpp"
#include "rewriting.hpp"

namespace tarn::onnx {
namespace {

void fold_constants(Model& model) {
  Uses known(model);
  std::vector<Node> kept;
  for (Node& node : model.nodes) {
    std::vector<Tensor> inputs;
    for (const std::string& name : node.inputs) {
      if (name.empty() || known.constants.contains(name)) inputs.push_back(known.constant(name));
    }
    if (inputs.size() < node.inputs.size() || is_random(node)) {
      kept.push_back(std::move(node));
      continue;
    }
    const std::vector<Tensor> outputs = evaluate(node, inputs);
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      model.initializers.push_back({node.outputs[i], known.constants[node.outputs[i]] = outputs.at(i)});
  }
  model.nodes = std::move(kept);
}

// Max pooling may lie between the two if no factor is negative, since the same element wins before and after.
bool fold_norm(Builder& graph, const Uses& uses, Node& norm) {
  std::vector<Tensor> inputs(norm.inputs.size());
  std::ranges::transform(norm.inputs, inputs.begin(), [&](const std::string& name) { return uses.constant(name); });
  const auto [factors, shifts] = as_affine(norm, inputs);
  const auto only_maker = [&](const std::string& name) {
    return uses.makers.contains(name) && uses.counts.at(name) == 1 ? &graph.model.nodes[uses.makers.at(name)] : nullptr;
  };
  Node* layer = factors.defined() ? only_maker(norm.inputs[0]) : nullptr;
  if (layer != nullptr && layer->op == "MaxPool" && layer->outputs.size() == 1 && (factors > 0).all().item<bool>())
    layer = only_maker(layer->inputs[0]);
  if (layer == nullptr || !is_one_of(*layer, {"Conv", "Gemm"})) return false;
  const Tensor weight = uses.constant(layer->inputs[1]);
  const Tensor bias = layer->inputs.size() > 2 ? uses.constant(layer->inputs[2]) : zeros({});
  if (!weight.defined() || !bias.defined()) return false;
  const Tensor scaled = weight * factors.reshape(Shape::filled(weight.dim() - 1, 1).with(0, -1));
  const std::string name = layer->inputs[1];
  layer->inputs = {layer->inputs[0], graph.weight(name + "_folded", scaled.to(weight.dtype())).name,
                   graph.weight(norm.inputs[2] + "_folded", (bias * factors + shifts).to(weight.dtype())).name};
  return true;
}

void fold_norms(Builder& graph) {
  const Uses uses(graph.model);
  for (Node& node : graph.model.nodes) {
    if (node.op != "BatchNormalization" || !fold_norm(graph, uses, node)) continue;
    Node& before = graph.model.nodes[uses.makers.at(node.inputs[0])];
    before.outputs = std::exchange(node.outputs, {});
    before.layers.insert(before.layers.end(), node.layers.begin(), node.layers.end());
  }
}

}  // namespace

Uses::Uses(const Model& model) {
  for (const Initializer& tensor : model.initializers) constants[tensor.name] = tensor.value;
  for (const Port& output : model.outputs) ++counts[output.name];
  for (std::size_t n = 0; n < model.nodes.size(); ++n) {
    for (const std::string& name : model.nodes[n].inputs) ++counts[name];
    for (const std::string& name : model.nodes[n].outputs) makers[name] = n;
  }
}

std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs) {
  const Model written{.opset = written_opset};
  Settings settings(node, written);
  return operators().at(node.op).make(settings)({inputs, false, INT64_MAX});
}

std::pair<Tensor, Tensor> as_affine(const Node& norm, const std::vector<Tensor>& in) {
  if (!std::all_of(in.begin() + 1, in.end(), std::mem_fn(&Tensor::defined))) return {};
  const Tensor factors = in[1].to(float64) / sqrt(in[4].to(float64) + attribute_of(norm, "epsilon", 1e-5));
  return {factors, in[2] - in[3] * factors};
}

Tensor fourier_window(const Node& node, const Tensor& weight) {
  if (node.op != "Conv" || node.inputs.size() > 2 || !weight.defined() || weight.dim() != 3) return {};
  const Index length = weight.size(2), frequencies = length / 2 + 1;
  if (length < 2 || weight.shape() != Shape{2 * frequencies, 1, length} || node.attributes.contains("dilations") ||
      attribute_of(node, "pads", Ints()) != Ints{0, 0} || attribute_of(node, "group", Index{1}) != 1)
    return {};
  Tensor window = weight[0][0];
  const Tensor turns = arange(frequencies, float64).reshape({-1, 1, 1}) * arange(length, float64) / length;
  const Tensor waves = cat({cos(2 * std::numbers::pi * turns), sin(2 * std::numbers::pi * turns)});
  return (abs(weight - waves * window) <= 1e-6 * abs(window)).all().item<bool>() ? window : Tensor();
}

void fold(Builder& graph) {
  fold_constants(graph.model);
  fold_norms(graph);
  drop_unused(graph.model);
}

}  // namespace tarn::onnx
