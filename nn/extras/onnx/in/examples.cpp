// How a model wants its input: where the channels go, and in which units.
#include <tarn/nn/inspect.hpp>

#include "edits.hpp"

namespace tarn::onnx {
namespace {

void start_with(Model& model, const std::string& op, const Attributes& attributes, const Ints& setting = {}) {
  const std::string name = unused_name(model, "examples");
  Node node{op, {name}, {model.inputs[0].name}, attributes};
  if (!setting.empty()) node.inputs.push_back(add_integers(model, setting));
  model.inputs[0].name = name;
  model.nodes.insert(model.nodes.begin(), node);
}

std::string metadata_of(const Model& model, const std::string& key) {
  return model.metadata.contains(key) ? model.metadata.at(key) : "";
}

// Keras's (N, 28, 28): its first layer convolves one channel in two dimensions, or takes all pixels as a row.
bool takes_bare_planes(const Model& model) {
  const Shape shape = model.inputs[0].shape.value_or(Shape());
  if (model.producer == "tarn" || shape.size() != 3 || std::min(shape[1], shape[2]) <= 4) return false;
  const Flow flow(model);
  const auto first =
      std::find_if(model.nodes.begin(), model.nodes.end(), [&](const Node& node) { return flow.is_layer(node); });
  if (first == model.nodes.end()) return false;
  for (const auto& [name, weight, location, narrowed_to] : model.initializers) {
    if (name != first->inputs[1]) continue;
    if (first->op == "Conv")
      return weight.dim() == 4 && weight.size(1) == 1 && attribute_of(*first, "group", Index{1}) == 1;
    return weight.dim() == 2 && weight.size(attribute_of(*first, "transB", Index{0})) == shape.without(0).numel();
  }
  return false;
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

bool takes_bytes(const Model& model) {
  const bool casts_first =
      !model.nodes.empty() && model.nodes[0].op == "Cast" && model.nodes[0].inputs[0] == model.inputs[0].name;
  return model.inputs[0].dtype == uint8 ||
         (casts_first && attribute_of(model.nodes[0], "to", Index{0}) == code_of(uint8));
}

// The graph up to its first layer or norm, which is where a model scales its own input.
Model up_to_first_layer(Model model) {
  const Flow flow(model);
  for (const Node& node : model.nodes) {
    const bool ends_it = flow.is_layer(node) || node.op.ends_with("Normalization");
    if (!ends_it || flow.data_of(node).empty()) continue;
    model.outputs = {{flow.data_of(node)[0]}};
    break;
  }
  return model;
}

// The middle value that the first layer sees, if all of the input has the same one.
double seen_for(const Interpreter& start, double value) {
  const nn::DryRun dry_run;
  const Tensor x = blank_input(start.model(), trial_shape(start.model()));
  return start.run({full_like(x, value)}, false)[0].to(float64).median().item<double>();
}

}  // namespace

Model for_examples(Model model, const Shape& example) {
  const Shape declared = model.inputs[0].shape.value_or(Shape());
  Shape shape = declared;
  const bool is_one_plane = example.size() == 3 && example[0] == 1;
  if (declared.size() == 3 && (example.empty() ? takes_bare_planes(model) : is_one_plane)) {
    shape = example.empty() ? declared.with(1, 1) : example.with(0, declared[0]);
    start_with(model, "Reshape", {}, {0, shape[2], shape[3]});
  } else if (declared.size() == 2 && is_one_plane) {
    start_with(model, "Flatten", {});
  } else if (!takes_bare_planes(model) && has_channels_last(model)) {
    Ints order{0};
    for (int axis = 2; axis < declared.size(); ++axis) order.push_back(axis);
    order.push_back(1);
    start_with(model, "Transpose", {{"perm", order}});
    shape = declared.without(-1).with(1, declared[-1]);
  }
  if (metadata_of(model, "Image.BitmapPixelFormat") == "Bgr8") {
    start_with(model, "Gather", {{"axis", 1}}, {2, 1, 0});
    model.metadata["Image.BitmapPixelFormat"] = "Rgb8";
  }
  Port& input = model.inputs[0];
  if (input.dtype == uint8) start_with(model, "Cast", {{"to", code_of(std::exchange(input.dtype, float32))}});
  if (!example.empty()) shape = example.with(0, declared.empty() ? -1 : declared[0]);
  if (!shape.empty()) input.shape = shape;
  return model;
}

// Layers work on values of about -3 to 3, so what a model does to its input shows the range that it was made for.
std::optional<data::Normalization> normalization_for(const Model& model, nn::OnnxData kind) {
  const data::Normalization as_it_is, from_0_to_1{{0}, {255}}, from_minus_1_to_1{{127.5}, {127.5}};
  if (model.metadata.contains("tarn.data") || takes_bytes(model)) return as_it_is;
  const std::string range = kind == nn::OnnxData::pixels ? metadata_of(model, "Image.NominalPixelRange") : "";
  if (range == "NominalRange_0_255") return as_it_is;
  if (range == "Normalized_0_1") return from_0_to_1;
  if (range == "Normalized_1_1") return from_minus_1_to_1;

  const Interpreter start(up_to_first_layer(model));
  const double at_0 = seen_for(start, 0);
  const double at_1 = seen_for(start, 1);
  if (kind == nn::OnnxData::other) return at_0 != 0 || at_1 != 1 ? std::optional(as_it_is) : std::nullopt;
  // A model that only clips its input would seem to suit any range, so grey must come out halfway.
  const auto is_made_for = [&](double white) {
    const double at_white = seen_for(start, white);
    const bool is_linear = std::abs(2 * seen_for(start, white / 2) - at_0 - at_white) < 0.02;
    return is_linear && at_0 >= -4 && at_white <= 4 && at_white - at_0 >= 0.9;
  };
  if (is_made_for(255)) return as_it_is;
  const bool standardizes = at_0 <= -0.2 && at_1 >= 0.9 && at_1 - at_0 >= 1.9;
  return standardizes && is_made_for(1) ? std::optional(from_0_to_1) : std::nullopt;
}

}  // namespace tarn::onnx
