// How a model ends: whether it gives probabilities, and where its head starts.
#include "edits.hpp"

namespace tarn::onnx {
namespace {

using Shapes = std::map<std::string, Shape>;

// Whether it passes on the values of one input, in their order.
bool only_reshapes(const Node& node) {
  if (node.op != "If")
    return is_one_of(node, {"Identity", "Cast", "Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze"});
  for (const Branch& branch : branches_of(node)) {
    const auto is_harmless = [](const Node& inner) { return inner.op == "Constant" || only_reshapes(inner); };
    if (!std::all_of(branch->nodes.begin(), branch->nodes.end(), is_harmless)) return false;
  }
  return true;
}

// The position of the node that computes the output's values, if there is one.
std::optional<std::size_t> last_computation(const Model& model) {
  const Flow flow(model);
  std::string last = model.outputs[0].name;
  for (std::size_t n = model.nodes.size(); n-- > 0;) {
    const Node& node = model.nodes[n];
    if (node.outputs[0] != last) continue;
    if (!only_reshapes(node) || flow.data_of(node).empty()) return n;
    last = flow.data_of(node)[0];
  }
  return {};
}

bool ends_in(const Model& model, std::initializer_list<std::string_view> ops) {
  const std::optional<std::size_t> last = last_computation(model);
  return last && is_one_of(model.nodes[*last], ops);
}

// The nodes and tensors from which data reaches a tensor.
struct Upstream {
  // The way does not lead through nodes that `blocks` holds for.
  Upstream(const Model& model, const std::string& end, const std::function<bool(const Node&)>& blocks) : tensors{end} {
    const Flow flow(model);
    const auto is_reached = [&](const std::string& name) { return tensors.contains(name); };
    for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
      if (std::none_of(node->outputs.begin(), node->outputs.end(), is_reached) || blocks(*node)) continue;
      nodes.push_back(&*node);
      for (const std::string& name : flow.data_of(*node)) tensors.insert(name);
    }
  }

  bool has(std::initializer_list<std::string_view> ops) const {
    return std::any_of(nodes.begin(), nodes.end(), [&](const Node* node) { return is_one_of(*node, ops); });
  }

  std::set<std::string> tensors;
  std::vector<const Node*> nodes;
};

// What reaches the output without passing a layer.
Upstream tail_of(const Model& model) {
  const Flow flow(model);
  return {model, model.outputs[0].name, [&](const Node& node) { return flow.is_layer(node); }};
}

void end_with(Model& model, const std::string& op, const Attributes& attributes = {}, const Ints& setting = {}) {
  Node node{op, {model.outputs[0].name}, {unused_name(model, "features")}, attributes};
  if (!setting.empty()) node.inputs.push_back(add_integers(model, setting));
  model.outputs[0].name = node.outputs[0];
  model.nodes.push_back(node);
}

// Where the channels of `from` are, once a node has made `to` of it.
std::optional<int> follow_channels(const Node& node, const Shape& from, int axis, const Shape& to) {
  if (node.op == "Transpose") {
    const Ints order = attribute_of(node, "perm", Ints());
    return order.empty() ? from.size() - 1 - axis
                         : static_cast<int>(std::find(order.begin(), order.end(), axis) - order.begin());
  }
  if (to.size() == from.size() && !only_reshapes(node)) return axis;
  std::vector<int> as_long;
  for (int other = 0; other < to.size(); ++other) {
    if (to[other] != from[axis]) continue;
    if (only_reshapes(node) && to.sub(0, other).numel() == from.sub(0, axis).numel()) return other;
    as_long.push_back(other);
  }
  return as_long.size() == 1 && !only_reshapes(node) ? std::optional(as_long[0]) : std::nullopt;
}

// A graph with the shapes that its tensors have for one batch.
class Network {
 public:
  explicit Network(const Interpreter& whole) : model_(whole.model()), flow_(model_), input_(trial_shape(model_)) {
    shapes_[model_.inputs[0].name] = input_;
    whole.dry_run(input_, [&](const Node& node, const std::vector<Shape>& outputs, const std::vector<Tensor>&) {
      for (std::size_t i = 0; i < outputs.size(); ++i) shapes_[node.outputs[i]] = outputs[i];
    });
    check(input_.numel() > 0 && shapes_.contains(output()), model_.source, ": the output does not depend on the input");
  }

  // The input of the head, or the output if there is no head. Throws if the graph leaves it open.
  std::string find_features() const {
    const auto is_layer = [&](const Node& node) { return flow_.is_layer(node); };
    const auto last = std::find_if(model_.nodes.rbegin(), model_.nodes.rend(), is_layer);
    check(last != model_.nodes.rend(), model_.source,
          ": the graph has no Gemm, MatMul or Conv that could be its head; name the tensor to keep with `features`");
    std::string input = flow_.data_of(*last)[0];
    const Upstream others(model_, output(), [&](const Node& node) { return &node == &*last; });
    const bool is_bypassed = others.tensors.contains(model_.inputs[0].name);
    if (!is_bypassed && gives_classes()) return input;
    if (gives_features(input, is_bypassed)) return output();
    fail(model_.source, ": it is not clear whether the last layer, ", last->op, " '", name_of(*last),
         "', gives classes or features; to cut it off, give `features` '", input,
         "', and to keep the whole network, `features` '", output(), "'");
  }

  // A tensor's own name, or that of the node that makes it.
  std::string tensor_called(const std::string& name) const {
    if (shapes_.contains(name)) return name;
    for (const Node& node : model_.nodes) {
      if (node.name == name && shapes_.contains(node.outputs[0])) return node.outputs[0];
    }
    fail(model_.source, ": `features` must name a node that works on the input, or its output, but there is no '", name,
         "'; tarn summary lists them");
  }

  // The graph up to a tensor, as a row for each sample. Maps are averaged over their positions.
  Model cut_at(const std::string& features) const {
    Model model = model_;
    model.outputs[0] = {features, model.outputs[0].dtype};
    const Shape& shape = shapes_.at(features);
    const bool has_batch_axis = shape.size() > 1 && shape[0] == input_[0];
    const std::optional<int> channels = channel_axis(features);
    if (has_batch_axis && shape.size() > 2 && shape.size() <= 5 && channels == 1) {
      end_with(model, "GlobalAveragePool");
    } else if (!is_flat(features)) {
      check(has_batch_axis && channels > 0, model.source, ": it is not clear which axis of '", features,
            "', with shape ", shape, ", has the channels; name another tensor with `features`");
      Ints order{0, channels.value_or(0)};
      for (int axis = 1; axis < shape.size(); ++axis) {
        if (axis != channels) order.push_back(axis);
      }
      end_with(model, "Transpose", {{"perm", order}});
      end_with(model, "GlobalAveragePool");
    }
    if (has_batch_axis) end_with(model, "Flatten");
    if (!has_batch_axis) end_with(model, "Reshape", {}, {-1, shape.numel() / input_[0]});
    return model;
  }

 private:
  const std::string& output() const { return model_.outputs[0].name; }

  // Whether it has one row of values for each sample, whatever axes of size 1 there are.
  bool is_flat(const std::string& name) const {
    const Shape& shape = shapes_.at(name);
    const int first = !shape.empty() && shape[0] == input_[0] ? 1 : 0;
    return (first == 1 || input_[0] == 1) &&
           std::count_if(shape.begin() + first, shape.end(), [](Index size) { return size > 1; }) <= 1;
  }

  // The last layer is a head if the file says that it classifies, or if its outputs go out all but unchanged.
  bool gives_classes() const {
    if (model_.metadata.contains("classes") || ends_in(model_, {"Softmax", "LogSoftmax"})) return true;
    const auto is_plain = [&](const Node* node) {
      return only_reshapes(*node) || node->op == "Transpose" ||
             (is_one_of(*node, {"Add", "Sub", "Mul", "Div"}) && flow_.data_of(*node).size() == 1);
    };
    const Upstream tail = tail_of(model_);
    return is_flat(output()) &&
           (ends_in(model_, {"Sigmoid"}) || std::all_of(tail.nodes.begin(), tail.nodes.end(), is_plain));
  }

  // It is none if it is a part of a block, or if its maps go through a norm or leave through an activation. A
  // convolution, a ReLU and a mean are SqueezeNet's head, but also the end of many a body.
  bool gives_features(const std::string& input, bool is_bypassed) const {
    if (ends_in(model_, {"Softmax", "LogSoftmax", "Sigmoid"})) return false;
    const Upstream tail = tail_of(model_);
    if (is_bypassed) {
      const Upstream earlier(model_, input, [](const Node&) { return false; });
      const auto is_shortcut = [&](const std::string& name) { return earlier.tensors.contains(name); };
      return !is_flat(input) || std::any_of(tail.tensors.begin(), tail.tensors.end(), is_shortcut);
    }
    if (!is_flat(input) &&
        tail.has({"BatchNormalization", "GroupNormalization", "InstanceNormalization", "LayerNormalization"}))
      return true;
    return !is_flat(output()) && tail.has({"Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Clip", "Gelu", "Erf",
                                           "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Mish"});
  }

  // A layer fixes the axis, for its input and its output. It is followed from there.
  std::optional<int> channel_axis(const std::string& name) const {
    std::map<std::string, int> axes;
    for (const Node& node : model_.nodes) {
      const std::vector<std::string> data = flow_.data_of(node);
      if (data.empty()) continue;
      std::set<int> found;
      if (flow_.is_layer(node)) {
        const auto axis_in = [&](const Shape& shape) {
          return node.op.starts_with("Conv") ? 1 : shape.size() - (data[0] == node.inputs[0] ? 1 : 2);
        };
        if (data[0] == name) return axis_in(shapes_.at(name));
        found.insert(axis_in(shapes_.at(node.outputs[0])));
      } else {
        for (const std::string& input : data) {
          if (!axes.contains(input)) continue;
          if (const auto axis = follow_channels(node, shapes_.at(input), axes.at(input), shapes_.at(node.outputs[0])))
            found.insert(*axis);
        }
      }
      if (found.size() == 1 && *found.begin() >= 0 && *found.begin() < shapes_.at(node.outputs[0]).size())
        axes[node.outputs[0]] = *found.begin();
    }
    return axes.contains(name) ? std::optional(axes.at(name)) : std::nullopt;
  }

  const Model& model_;
  Flow flow_;
  Shape input_;
  Shapes shapes_;
};

}  // namespace

std::optional<bool> gives_probabilities(const Model& model) {
  if (model.metadata.contains("tarn.data") || ends_in(model, {"LogSoftmax"})) return false;
  if (ends_in(model, {"Softmax", "Sigmoid"})) return true;
  const Upstream tail = tail_of(model);
  const auto may_hide_some = [](const Node* node) { return node->op == "If" && !only_reshapes(*node); };
  if (tail.has({"Softmax", "Sigmoid", "HardSigmoid", "Exp", "LpNormalization"}) ||
      std::any_of(tail.nodes.begin(), tail.nodes.end(), may_hide_some))
    return {};
  return false;
}

Model logits(Model model) {
  if (ends_in(model, {"Softmax", "LogSoftmax", "Sigmoid"})) {
    Node& last = model.nodes[last_computation(model).value_or(0)];
    last = {"Identity", last.inputs, last.outputs};
  }
  const Shape shape = model.outputs[0].shape.value_or(Shape());
  const Shape input = model.inputs[0].shape.value_or(Shape());
  if (shape.size() > 2 && std::count(shape.begin() + 2, shape.end(), 1) == shape.size() - 2) {
    end_with(model, "Flatten");
    model.outputs[0].shape = shape.sub(0, 2);
  } else if (shape.size() == 1 && input.size() > 1 && input[0] == 1) {
    end_with(model, "Flatten", {{"axis", 0}});
    model.outputs[0].shape = shape.with(0, 1);
  }
  return model;
}

Model without_head(const Interpreter& whole, const std::string& features) {
  const Network network(whole);
  return network.cut_at(features.empty() ? network.find_features() : network.tensor_called(features));
}

}  // namespace tarn::onnx
