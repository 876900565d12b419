#include "weights.hpp"

#include <tarn/nn/predictor.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

using Names = std::set<std::string>;

// Exporters merge biases and the like. The bound keeps a small file from asking for many large copies.
constexpr Index largest_merged = 8192;

// tarn's own files have the weights as initializers, and all else as constants.
bool is_explicit(const Model& model) { return model.producer == "tarn"; }

// A letter for each input. What an If hands to its branches has the weightiest role that it has in them.
std::string roles_of(const Node& node) {
  constexpr std::string_view by_weight = "sxwr";
  std::map<std::string, std::size_t> inside;
  for (const Branch& branch : branches_of(node)) {
    for (const Port& output : branch->outputs) inside[output.name] = std::max(inside[output.name], by_weight.find('x'));
    for (const Node& inner : branch->nodes) {
      const std::string roles = roles_of(inner);
      for (std::size_t i = 0; i < roles.size(); ++i)
        inside[inner.inputs[i]] = std::max(inside[inner.inputs[i]], by_weight.find(roles[i]));
    }
  }
  std::string roles;
  for (const std::string& name : node.inputs)
    roles += inside.contains(name) ? by_weight[inside.at(name)] : operators().at(node.op).role(roles.size());
  return roles;
}

template <class Visit>
void each_input(Node& node, Visit visit) {
  const std::string roles = roles_of(node);
  for (std::size_t i = 0; i < roles.size(); ++i) visit(node.inputs[i], roles[i]);
}

Names names_in_role(Model& model, char wanted) {
  Names names;
  for (Node& node : model.nodes) {
    each_input(node, [&](const std::string& name, char role) {
      if (role == wanted) names.insert(name);
    });
  }
  return names;
}

void gather_weights(Model& model) {
  Names wanted = names_in_role(model, 'r');
  if (!is_explicit(model)) wanted.merge(names_in_role(model, 'w'));
  std::map<std::string, Tensor> small;
  for (const Initializer& tensor : model.initializers) {
    if (tensor.value.numel() <= largest_merged) small[tensor.name] = tensor.value;
  }
  std::vector<Node> kept;
  for (Node& node : model.nodes) {
    const bool holds_weight =
        node.op == "Constant" && node.attributes.contains("value") && wanted.contains(node.outputs[0]);
    const bool is_copy = node.op == "Identity" && small.contains(node.inputs[0]);
    if (holds_weight) model.initializers.push_back({node.outputs[0], std::get<Tensor>(node.attributes.at("value"))});
    if (is_copy) model.initializers.push_back({node.outputs[0], small.at(node.inputs[0]).detach().clone()});
    if (!holds_weight && !is_copy) kept.push_back(std::move(node));
  }
  model.nodes = std::move(kept);
}

// Training changes running moments in place, so nothing else may see them.
void separate_moments(Model& model) {
  std::map<std::string, Index> uses;
  std::map<std::string, Tensor> values;
  for (const Initializer& tensor : model.initializers) values[tensor.name] = tensor.value;
  for (const Port& port : model.inputs) uses[port.name] = 0;
  for (const Node& node : model.nodes) {
    for (const std::string& name : node.inputs) ++uses[name];
    for (const std::string& name : node.outputs) uses.emplace(name, 0);
  }
  for (Node& node : model.nodes) {
    each_input(node, [&](std::string& name, char role) {
      if (role != 'r' || node.op == "If" || !values.contains(name) || uses[name] == 1) return;
      const Tensor moment = values.at(name);
      check(moment.numel() <= largest_merged, model.source, ": several nodes share the running moment '", name, "'");
      name += text('_', uses[name]--);
      while (uses.contains(name) || values.contains(name)) name += '_';
      uses[name] = 1;
      model.initializers.push_back({name, moment.detach().clone()});
    });
  }
}

// The tensors that a gradient could reach, which leaves out shapes, scales, bounds and what they are made of.
Names reached_by_gradient(Model& model) {
  Names reached;
  for (const Port& output : model.outputs) reached.insert(output.name);
  const auto is_reached = [&](const std::string& name) { return !name.empty() && reached.contains(name); };
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    const bool passes_on = std::any_of(node->outputs.begin(), node->outputs.end(), is_reached);
    each_input(*node, [&](const std::string& name, char role) {
      if (role == 'w' || (role == 'x' && passes_on)) reached.insert(name);
    });
  }
  return reached;
}

// What meets the input before the first layer does is its normalisation.
Names met_before_any_layer(Model& model) {
  Names raw, layered, met;
  for (const Port& input : model.inputs) raw.insert(input.name);
  for (Node& node : model.nodes) {
    bool is_raw = false, is_layered = false;
    each_input(node, [&](const std::string& name, char role) {
      is_raw = is_raw || raw.contains(name);
      is_layered = is_layered || role == 'w' || layered.contains(name) || node.op.ends_with("Normalization");
    });
    if (is_layered || is_raw) (is_layered ? layered : raw).insert(node.outputs.begin(), node.outputs.end());
    if (is_raw && !is_layered && node.op != "Gather") met.insert(node.inputs.begin(), node.inputs.end());
  }
  return layered.empty() ? Names() : met;
}

// Exporters store attention masks, and the zeros from which a recurrent layer starts, as they do weights.
Names masks_and_blank_states(const Model& model) {
  constexpr std::size_t first_state = 5;
  constexpr double hiding = -1e8;
  Names states, found;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (is_one_of(*node, {"Expand", "Slice"}) && states.contains(node->outputs[0])) states.insert(node->inputs[0]);
    if (!is_one_of(*node, {"RNN", "GRU", "LSTM"})) continue;
    for (std::size_t i = first_state; i < node->inputs.size(); ++i) states.insert(node->inputs[i]);
  }
  for (const auto& [name, value, location, narrowed_to] : model.initializers) {
    if (!is_floating(value.dtype()) || value.numel() == 0 || model.stored_weights.contains(name)) continue;
    if (value.min().item<double>() < hiding || (states.contains(name) && !value.any().item<bool>())) found.insert(name);
  }
  return found;
}

// A name such as layer1.0.conv1.weight is its own key, unless it cannot be a path in a tree of modules.
class Keys {
 public:
  std::string add(const std::string& name) {
    std::string key = printable(name.substr(0, 500));
    if (!is_free(key)) std::replace(key.begin(), key.end(), '.', '_');
    while (!is_free(key)) key += text('_', leaves_.size());
    for (std::size_t dot = 0; (dot = key.find('.', dot + 1)) != std::string::npos;)
      branches_.insert(key.substr(0, dot));
    return *leaves_.insert(key).first;
  }

 private:
  bool is_free(const std::string& key) const {
    if (('.' + key + '.').find("..") != std::string::npos || std::count(key.begin(), key.end(), '.') > 32) return false;
    for (std::size_t dot = 0; (dot = key.find('.', dot + 1)) != std::string::npos;) {
      if (leaves_.contains(key.substr(0, dot))) return false;
    }
    return !leaves_.contains(key) && !branches_.contains(key);
  }

  Names leaves_, branches_;
};

}  // namespace

std::map<std::string, Weight> find_weights(Model& model) {
  gather_weights(model);
  drop_unused(model);
  separate_moments(model);
  const Names moments = names_in_role(model, 'r');
  const Names of_layers = names_in_role(model, 'w');
  const Names reached = reached_by_gradient(model);
  Names fixed = met_before_any_layer(model);
  fixed.merge(masks_and_blank_states(model));
  Keys keys;
  std::map<std::string, Weight> weights;
  for (const auto& [name, value, location, narrowed_to] : model.initializers) {
    // A lone number is far more often part of a formula, as in GELU.
    const bool is_learned = is_explicit(model) || of_layers.contains(name) ||
                            (reached.contains(name) && value.numel() > 1 && !fixed.contains(name));
    if (is_floating(value.dtype()) && (is_learned || moments.contains(name)))
      weights[name] = {keys.add(name), value, !moments.contains(name)};
  }
  return weights;
}

}  // namespace tarn::onnx
