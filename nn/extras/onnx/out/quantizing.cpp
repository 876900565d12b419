// Quantisation after training, as in Jacob and others (arXiv 1712.05877). A layer's weights become int8, with a scale
// for each output channel. The tensors between layers become bytes, which span the values that some typical data gives
// them.
#include <tarn/autograd/tape.hpp>

#include <cmath>

#include "../in/interpreter.hpp"
#include "rewriting.hpp"

namespace tarn::onnx {
namespace {

using Names = std::set<std::string>;

// So many products of bytes, and such a bias, together fit an int32.
constexpr Index most_taps = 1 << 15, largest_bias = 1 << 29;

constexpr int most_uses = 4;  // Of one weight, as for twins and their mirror images.

// That of the output channels, or -1 if the node is no layer that can be quantised.
int channel_axis(const Node& node, const Uses& uses) {
  if (!is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) return -1;
  const Tensor weight = uses.constant(node.inputs[1]);
  if (!weight.defined() || weight.dtype() != float32 || weight.numel() == 0) return -1;
  if (node.inputs.size() > 2 && !uses.constants.contains(node.inputs[2])) return -1;
  if (node.op == "ConvTranspose" && attribute_of(node, "group", Index{1}) > 1) return -1;
  if (node.op == "MatMul" && weight.dim() != 2) return -1;
  const int axis = is_one_of(node, {"Conv", "Gemm"}) ? 0 : 1;
  return weight.numel() / weight.size(axis) <= most_taps ? axis : -1;
}

// Which nodes get int8 weights, and which tensors become bytes.
struct Choice {
  explicit Choice(const Model& model) : uses(model), flow(model) {
    choose_layers(model);
    for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
      if (layers.contains(node->name) || any_in(node->outputs, before_layers))
        before_layers.insert(node->inputs.begin(), node->inputs.end());
    }
    for (const Node& node : model.nodes) choose_tensors(node);
    // Bytes are cheaper to rearrange than the sums that they come from.
    for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
      if (is_one_of(*node, {"Reshape", "Transpose", "Gather"}) && tensors.contains(node->outputs[0]) &&
          !uses.constants.contains(node->inputs[0]))
        tensors.insert(node->inputs[0]);
    }
    std::erase_if(tensors, [&](const std::string& name) { return !before_layers.contains(name); });
  }

  static bool any_in(const Strings& names, const Names& set) {
    return std::ranges::any_of(names, [&](const std::string& name) { return set.contains(name); });
  }

  // A spectrum spans far more than a byte can, until its logarithm is taken. And a cell that is unrolled over time
  // would need scales and tables for each step.
  void choose_layers(const Model& model) {
    const auto memory_of = [&](const Node& layer) { return uses.constant(layer.inputs[1]).array().storage().get(); };
    std::map<const core::Storage*, int> users;
    for (const Node& node : model.nodes) {
      if (channel_axis(node, uses) >= 0) ++users[memory_of(node)];
    }
    Names spectra, unrolled;
    for (const Node& node : model.nodes) {
      const bool is_fourier = node.op == "Conv" && fourier_window(node, uses.constant(node.inputs[1])).defined();
      const bool is_layer = flow.is_layer(node) && channel_axis(node, uses) >= 0;
      if (is_fourier || (!is_one_of(node, {"Log", "Conv", "Gemm"}) && any_in(flow.data_of(node), spectra))) {
        spectra.insert(node.outputs.begin(), node.outputs.end());
      } else if (is_layer && users.at(memory_of(node)) <= most_uses) {
        layers.insert(node.name);
      } else if (is_layer || any_in(flow.data_of(node), unrolled)) {
        unrolled.insert(node.outputs.begin(), node.outputs.end());
        continue;
      }
      if (layers.contains(node.name) || any_in(flow.data_of(node), after_layers))
        after_layers.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  // Nodes that add up take bytes and give wide integers. Those become bytes again once the nodes that can work on them
  // have had their turn.
  void choose_tensors(const Node& node) {
    const Strings data = flow.data_of(node);
    const bool adds_up = is_one_of(node, {"AveragePool", "GlobalAveragePool", "Concat", "BatchNormalization"}) ||
                         (node.op == "Add" && data.size() == 2);
    const bool can_go_on = is_one_of(node, {"Relu", "Clip", "MaxPool", "BatchNormalization", "Add", "Mul"}) &&
                           data.size() == 1 && node.outputs.size() == 1;
    if (can_go_on && tensors.contains(data[0]) && uses.counts.at(data[0]) == 1) {
      tensors.erase(data[0]);
    } else if (layers.contains(node.name) || (adds_up && after_layers.contains(node.outputs[0]))) {
      tensors.insert(data.begin(), data.end());
    } else {
      return;
    }
    tensors.insert(node.outputs[0]);
  }

  Uses uses;
  Flow flow;
  Names layers, tensors, before_layers, after_layers;
};

// It includes 0, so that padding and ReLU are exact.
struct Range {
  double scale() const { return static_cast<float>(std::max(most - least, 1e-30) / UINT8_MAX); }
  Index zero() const { return std::lround(-least / scale()); }

  double least = 0, most = 0;
};

// Tensors that hold no finite floats are left out.
std::map<std::string, Range> measure(Model model, const Names& tensors, const std::vector<Tensor>& data) {
  check(data.size() == model.inputs.size(), "`int8_data` needs a tensor for each of the ", model.inputs.size(),
        " inputs, got ", data.size());
  const Index declared = model.inputs[0].shape.value_or(Shape{1})[0], batch = declared > 0 ? declared : 4;
  for (std::size_t i = 0; i < data.size(); ++i) {
    const Tensor& x = data[i];
    const Shape wanted = model.inputs[i].shape.value_or(Shape());
    const auto fits = [](Index size, Index wanted_size) { return size == wanted_size || wanted_size < 0; };
    check(x.dim() > 0 && x.size(0) >= std::max<Index>(declared, 1) && x.size(0) == data[0].size(0) &&
              x.dim() == wanted.size() && std::ranges::equal(x.shape().without(0), wanted.without(0), fits),
          "`int8_data` needs samples like the example's, and as many of each input; got shape ", x.shape());
    check(isfinite(x).all().item<bool>(), "`int8_data` has NaN or an infinity");
  }
  model.source = "`int8_data`";
  model.outputs.clear();
  std::map<std::string, Range> ranges;
  for (const std::string& name : tensors) {
    model.outputs.push_back({name});
    ranges[name] = {};
  }
  const Interpreter interpreter(model);
  for (Index first = 0; first + std::max<Index>(declared, 1) <= data[0].size(0); first += batch) {
    std::vector<Tensor> inputs(data.size());
    for (std::size_t i = 0; i < data.size(); ++i)
      inputs[i] = data[i].slice(0, first, first + batch).to(model.inputs[i].dtype);
    const std::vector<Tensor> outputs = interpreter.run(inputs, false);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto range = ranges.find(model.outputs[i].name);
      if (range == ranges.end()) continue;
      const bool has_floats = outputs[i].dtype() == float32 && outputs[i].numel() > 0;
      const double least = has_floats ? outputs[i].min().item<double>() : NAN,
                   most = has_floats ? outputs[i].max().item<double>() : NAN;
      range->second = {std::min(range->second.least, least), std::max(range->second.most, most)};
      if (!std::isfinite(most - least)) ranges.erase(range);
    }
  }
  return ranges;
}

Wire integers(Builder& graph, const std::string& name, const Tensor& values, Index code) {
  Wire wire = graph.weight(name, round(values).to(int64));
  graph.model.initializers.back().narrowed_to = code;
  return wire;
}

void quantize_weights(Builder& graph, Node& layer, const Uses& uses, double input_scale) {
  const Tensor weight = uses.constant(layer.inputs[1]).to(float64);
  const Tensor bias = layer.inputs.size() > 2 ? uses.constant(layer.inputs[2]).to(float64) : zeros({}, float64);
  check(isfinite(weight).all().item<bool>() && isfinite(bias).all().item<bool>(), layer.inputs[1],
        " has NaN or an infinity");
  const int axis = channel_axis(layer, uses);
  // A channel whose weights are all but zero still has to hold its bias.
  const Tensor for_weights = abs(weight).transpose(0, axis).flatten(1).amax(1) / INT8_MAX;
  const Tensor scales = clamp_min(maximum(for_weights, abs(bias) / input_scale / largest_bias), 1e-20).to(float32);
  const auto add = [&](std::size_t i, const Tensor& steps, Index code, const Tensor& sizes, Index along) {
    const std::string& name = layer.inputs[i];
    const Wire zero = integers(graph, name + "_zero", zeros_like(sizes), code);
    const Wire stored = integers(graph, name + "_steps", steps, code);
    layer.inputs[i] =
        stored.into("DequantizeLinear", {graph.weight(name + "_scale", sizes), zero}, {{"axis", along}}).name;
  };
  add(1, weight / scales.reshape(Shape::filled(weight.dim() - 1 - axis, 1).with(0, -1)), int8_code, scales, axis);
  if (layer.inputs.size() > 2) add(2, bias / scales / input_scale, int32_code, scales * input_scale, 0);
}

// A model may use the same layer twice, as for a picture and its mirror image.
void merge_equal_weights(Model& model) {
  std::map<std::tuple<Ints, DType, Index, std::string>, std::string> first_names;
  std::map<std::string, std::string> merged;
  for (const auto& [name, value, location, narrowed_to] : model.initializers) {
    const std::string bytes(core::bytes_of(value.array().contiguous()));
    merged[name] =
        first_names.try_emplace({ints_of(value.shape()), value.dtype(), narrowed_to, bytes}, name).first->second;
  }
  for (Node& node : model.nodes) {
    for (std::string& name : node.inputs) name = merged.contains(name) ? merged[name] : name;
  }
}

}  // namespace

void quantize(Builder& graph, const std::vector<Tensor>& data) {
  Model& model = graph.model;
  const Choice choice(model);
  check(!choice.layers.empty(), "the model has no convolution or linear layer in float32 to make int8 of");
  std::map<std::string, Range> ranges = measure(model, choice.tensors, data);
  // Parts that share the scale of the whole are joined by copying.
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    for (const std::string& part : node->inputs) {
      if (node->op == "Concat" && ranges.contains(part) && ranges.contains(node->outputs[0]))
        ranges[part] = ranges[node->outputs[0]];
    }
  }
  std::map<std::string, std::string> rounded;
  const auto round_to_bytes = [&](const std::string& name) {
    if (!ranges.contains(name)) return;
    const Wire scale = graph.weight(name + "_scale", full({}, ranges[name].scale(), float32));
    const Wire zero = graph.weight(name + "_zero", full({}, ranges[name].zero(), uint8));
    rounded[name] =
        Wire{&graph, name}.into("QuantizeLinear", {scale, zero}).into("DequantizeLinear", {scale, zero}).name;
  };
  graph.layer = normalization_key;
  std::vector<Node> nodes = std::exchange(model.nodes, {});
  for (const Port& input : model.inputs) round_to_bytes(input.name);
  for (Node& node : nodes) {
    graph.layer = node.layers.empty() ? "" : node.layers[0];
    if (choice.layers.contains(node.name)) {
      check(ranges.contains(node.inputs[0]), "`int8_data` gives NaN or an infinity before layer ", graph.layer);
      quantize_weights(graph, node, choice.uses, ranges[node.inputs[0]].scale());
    }
    for (std::string& name : node.inputs) name = rounded.contains(name) ? rounded[name] : name;
    model.nodes.push_back(node);
    std::ranges::for_each(node.outputs, round_to_bytes);
  }
  drop_unused(model);
  merge_equal_weights(model);
  drop_unused(model);
}

}  // namespace tarn::onnx
