#include <tarn/nn/inspect.hpp>
#include <tarn/nn/predictor.hpp>

#include <iomanip>

#include "edits.hpp"
#include "interpreter.hpp"

namespace tarn::nn {
namespace {

// A part of the keys, such as `layer1`.
struct Scope : Module {
  using Module::add;
  using Module::buffer;
  using Module::parameter;
  std::string describe() const override { return "Weights"; }
};

const onnx::Model& with_one_way_through(const onnx::Interpreter& interpreter) {
  const onnx::Model& model = interpreter.model();
  check(model.inputs.size() == 1 && model.outputs.size() == 1, model.source, ": the graph has ", model.inputs.size(),
        " inputs and ", model.outputs.size(), " outputs, but a layer has one of each; call OnnxModel::run");
  return model;
}

}  // namespace

OnnxModel::OnnxModel(onnx::Model model) {
  const auto interpreter = std::make_shared<onnx::Interpreter>(std::move(model));
  std::map<std::string, Scope*> scopes;
  for (const onnx::Initializer& tensor : interpreter->model().initializers) {
    if (!interpreter->weights().contains(tensor.name)) continue;
    const auto& [key, value, is_trained] = interpreter->weights().at(tensor.name);
    Scope* scope = nullptr;
    std::size_t start = 0;
    for (std::size_t dot = 0; (dot = key.find('.', start)) != std::string::npos; start = dot + 1) {
      const std::string name = key.substr(start, dot - start);
      Scope*& child = scopes[key.substr(0, dot)];
      if (child == nullptr) child = scope != nullptr ? &scope->add(name, Scope()) : &add(name, Scope());
      scope = child;
    }
    const std::string name = key.substr(start);
    if (scope == nullptr) is_trained ? parameter(name, value) : buffer(name, value);
    if (scope != nullptr) is_trained ? scope->parameter(name, value) : scope->buffer(name, value);
  }
  const NamedTensors registered = named_tensors();
  interpreter->bind({registered.begin(), registered.end()});
  interpreter_ = interpreter;
  eval_until_fit();
}

OnnxModel OnnxModel::parse(std::string_view bytes, std::string_view source) {
  const auto refuse = [&](const std::string& location, Index, Index) -> std::string_view {
    fail(source, ": its weights are in '", location, "'; read the file with load_onnx");
  };
  return OnnxModel(onnx::read_model(bytes, std::string(source), refuse));
}

OnnxModel OnnxModel::from_outline(std::string_view outline, const TensorMap& weights, const std::string& prefix) {
  const std::string source = "the checkpoint's ONNX graph";
  std::set<std::string> taken;
  Array values;
  onnx::Model model = onnx::read_model(outline, source, [&](const std::string& key, Index, Index) {
    check(weights.contains(prefix + key) && taken.insert(key).second, source, ": there is no weight for '", key, "'");
    values = weights.at(prefix + key).array().contiguous();
    return core::bytes_of(values);
  });
  model.stored_weights = taken;
  return OnnxModel(std::move(model));
}

std::string OnnxModel::outline() const {
  onnx::Model model = interpreter_->model();
  for (onnx::Initializer& tensor : model.initializers) {
    if (interpreter_->weights().contains(tensor.name)) tensor.location = interpreter_->weights().at(tensor.name).key;
  }
  return onnx::write_model(model);
}

Tensor OnnxModel::forward(const Tensor& x) const {
  with_one_way_through(*interpreter_);
  return run({x})[0];
}

std::vector<Tensor> OnnxModel::run(const std::vector<Tensor>& values) const {
  return interpreter_->run(values, is_training());
}

const std::vector<OnnxPort>& OnnxModel::inputs() const { return interpreter_->model().inputs; }

const std::vector<OnnxPort>& OnnxModel::outputs() const { return interpreter_->model().outputs; }

const Metadata& OnnxModel::metadata() const { return interpreter_->model().metadata; }

std::string OnnxModel::describe() const {
  return text("OnnxModel(", interpreter_->model().nodes.size(), " nodes, opset ", interpreter_->model().opset, ')');
}

std::string OnnxModel::table(const Shape& input) const {
  with_one_way_through(*interpreter_);
  LayerTable table(input);
  const auto add_row = [&](const onnx::Node& node, const std::vector<Shape>& outputs, std::vector<Tensor> weights) {
    std::erase_if(weights, [](const Tensor& weight) { return !weight.requires_grad(); });
    table.add(text(std::left, std::setw(18), node.op, ' ', printable(name_of(node).substr(0, 60))), outputs[0],
              weights);
  };
  interpreter_->dry_run(input, add_row);
  return table.finish(parameters());
}

std::optional<data::Normalization> OnnxModel::normalization_for(OnnxData kind) const {
  return onnx::normalization_for(with_one_way_through(*interpreter_), kind);
}

std::optional<bool> OnnxModel::gives_probabilities() const {
  return onnx::gives_probabilities(with_one_way_through(*interpreter_));
}

OnnxModel OnnxModel::for_examples(const Shape& example) const {
  return OnnxModel(onnx::for_examples(with_one_way_through(*interpreter_), example));
}

OnnxModel OnnxModel::first_output() const {
  onnx::Model model = interpreter_->model();
  model.outputs.resize(std::min<std::size_t>(model.outputs.size(), 1));
  onnx::drop_unused(model);
  return OnnxModel(std::move(model));
}

OnnxModel OnnxModel::logits() const { return OnnxModel(onnx::logits(with_one_way_through(*interpreter_))); }

OnnxModel OnnxModel::without_head(const std::string& features) const {
  with_one_way_through(*interpreter_);
  return OnnxModel(onnx::without_head(*interpreter_, features));
}

std::unique_ptr<OnnxModel> load_onnx(const std::filesystem::path& path) {
  return std::make_unique<OnnxModel>(OnnxModel(onnx::read_model_file(path)));
}

}  // namespace tarn::nn
