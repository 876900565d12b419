#include "interpreter.hpp"

#include <tarn/autograd/tape.hpp>
#include <tarn/core/finally.hpp>

namespace tarn::onnx {
namespace {

// An optional output that nothing reads need not be computed, or even supported.
void drop_unread_outputs(Model& model) {
  std::set<std::string> read;
  for (const Port& output : model.outputs) read.insert(output.name);
  for (const Node& node : model.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  read.erase("");
  for (Node& node : model.nodes) {
    while (node.op != "Split" && node.outputs.size() > 1 && !read.contains(node.outputs.back()))
      node.outputs.pop_back();
  }
}

std::vector<std::string> unsupported_in(const Node& node, const Model& model) {
  if (!operators().contains(node.op)) return {node.op};
  const Operator& row = operators().at(node.op);
  Settings settings(node, model);
  row.make(settings);
  settings.refuse_unless(row.accepts(node), text(node.inputs.size(), " inputs"));
  const bool has_output = !node.outputs.empty() && (node.outputs.size() > 1 || !node.outputs[0].empty());
  settings.refuse_unless(has_output && node.outputs.size() <= row.outputs, text(node.outputs.size(), " outputs"));
  return settings.unsupported();
}

void check_support(const Model& model) {
  std::set<std::string> all(model.unsupported.begin(), model.unsupported.end());
  check(model.opset != 0, model.source, ": the file names no opset; is it cut off?");
  if (model.opset < 6 || model.opset > newest_opset)
    all.insert(text("opset ", model.opset, " (it reads 6 to ", newest_opset, ')'));
  for (const Node& node : model.nodes) {
    for (const std::string& what : unsupported_in(node, model)) all.insert(what.substr(0, 200));
  }
  check(all.empty(), model.source, ": tarn does not support ", joined(all, "; "));
  const auto lacks_name = [](const Port& port) { return port.name.empty(); };
  check(!model.outputs.empty() && std::none_of(model.outputs.begin(), model.outputs.end(), lacks_name) &&
            std::none_of(model.inputs.begin(), model.inputs.end(), lacks_name),
        model.source, ": the graph needs an output, and names for its inputs and outputs");
}

}  // namespace

Interpreter::Interpreter(Model given) : model_(std::move(given)) {
  drop_unread_outputs(model_);
  check_support(model_);
  sort_nodes(model_);
  weights_ = find_weights(model_);
  make_steps();
}

void Interpreter::make_steps() {
  const auto id_of = [&](const std::string& name) { return ids_.emplace(name, ids_.size()).first->second; };
  std::set<Id> varying;
  for (const Port& input : model_.inputs) varying.insert(id_of(input.name));
  for (const auto& [name, value, location] : model_.initializers) {
    const Id id = id_of(name);
    if (!weights_.contains(name)) steps_.push_back({nullptr, constant_kernel(value), {}, {id}});
  }
  for (const Node& node : model_.nodes) {
    Settings settings(node, model_);
    Step step{&node, operators().at(node.op).make(settings)};
    for (const std::string& name : node.inputs) step.varies |= varying.contains(step.inputs.emplace_back(id_of(name)));
    step.varies = step.varies && node.op != "Shape" && node.op != "Size";
    step.first_varies = step.varies && varying.contains(step.inputs[0]);
    for (const std::string& name : node.outputs) step.outputs.push_back(id_of(name));
    if (step.varies) varying.insert(step.outputs.begin(), step.outputs.end());
    varying.erase(0);
    steps_.push_back(std::move(step));
  }
  given_.resize(ids_.size());
  std::set<Id> needed_later;
  for (const Port& output : model_.outputs) needed_later.insert(id_of(output.name));
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const Id id : step->inputs) {
      if (needed_later.insert(id).second) step->last_uses.push_back(id);
    }
  }
}

void Interpreter::bind(const std::map<std::string, Tensor>& by_key) {
  for (auto& [name, value, location] : model_.initializers) {
    if (weights_.contains(name))
      given_[ids_.at(name)] = weights_.at(name).value = value = by_key.at(weights_.at(name).key);
  }
}

void Interpreter::check_input(const Port& port, const Tensor& x, bool any_batch) const {
  const std::string where = text(model_.source, ": input '", port.name, "' must ");
  check(x.defined(), where, "be defined");
  check(x.dtype() == port.dtype || (is_floating(x.dtype()) && is_floating(port.dtype)), where, "be ", port.dtype,
        ", got ", x.dtype());
  if (!port.shape) return;
  bool fits = x.dim() == port.shape->size();
  for (int axis = any_batch ? 1 : 0; fits && axis < x.dim(); ++axis)
    fits = (*port.shape)[axis] < 0 || (*port.shape)[axis] == x.size(axis);
  check(fits, where, "have shape ", *port.shape, ", got ", x.shape());
}

std::vector<Tensor> Interpreter::run(const std::vector<Tensor>& inputs, bool training, const Listener& listener) const {
  check(inputs.size() == model_.inputs.size(), model_.source, ": the graph has ", model_.inputs.size(), " inputs, got ",
        inputs.size());
  const Shape declared = inputs.size() == 1 ? model_.inputs[0].shape.value_or(Shape()) : Shape();
  const bool has_fixed_batch = declared.size() > 1 && declared[0] > 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) check_input(model_.inputs[i], inputs[i], has_fixed_batch);
  if (!has_fixed_batch || inputs[0].size(0) == declared[0]) return run_steps(inputs, {{}, training}, listener);
  const Args call{{}, training, declared[0], inputs[0].size(0)};
  return takes_any_batch(inputs[0]) ? run_steps(inputs, call, listener) : run_in_pieces(inputs[0], call, listener);
}

std::vector<Tensor> Interpreter::run_steps(const std::vector<Tensor>& inputs, const Args& call,
                                           const Listener& listener) const {
  std::vector<Tensor> values = given_;
  std::copy(inputs.begin(), inputs.end(), values.begin() + 1);
  std::vector<Tensor> weights;  // That the listener has yet to hear of.
  for (const Step& step : steps_) {
    std::vector<Tensor> operands;
    for (const Id id : step.inputs) operands.push_back(values[id]);
    const Index batch = step.first_varies ? call.batch : call.fixed_batch;
    try {
      const Outputs results = step.kernel({operands, call.training, call.fixed_batch, batch});
      for (std::size_t i = 0; i < step.outputs.size(); ++i) values[step.outputs[i]] = results[i];
      values[0] = {};
      for (const Id id : step.inputs) {
        if (listener && given_[id].defined()) weights.push_back(given_[id]);
      }
      if (listener && step.varies) listener(*step.node, results[0], std::exchange(weights, {}));
    } catch (const Error& error) {
      if (step.node == nullptr) throw;
      fail(model_.source, ": ", step.node->op, " node '", name_of(*step.node), "': ", error.what());
    }
    for (const Id id : step.last_uses) values[id] = {};
  }
  std::vector<Tensor> outputs;
  for (const Port& output : model_.outputs) outputs.push_back(values[ids_.at(output.name)]);
  return outputs;
}

// As the file has it, on a batch of its own size at a time.
std::vector<Tensor> Interpreter::run_in_pieces(const Tensor& x, const Args& call, const Listener& listener) const {
  check(x.size(0) > 0 && x.size(0) % call.fixed_batch == 0, model_.source, ": the graph is made for batches of ",
        call.fixed_batch, ", and cannot take ", x.shape());
  std::vector<std::vector<Tensor>> pieces(model_.outputs.size());
  for (const Tensor& piece : split(x, call.fixed_batch)) {
    const std::vector<Tensor> outputs = run_steps({piece}, {{}, call.training}, pieces[0].empty() ? listener : nullptr);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      check(outputs[i].dim() > 0 && outputs[i].size(0) == call.fixed_batch, model_.source, ": the graph gives ",
            outputs[i].shape(), " for input ", piece.shape(), ", and not a result for each sample, so it cannot take ",
            x.shape());
      pieces[i].push_back(outputs[i]);
    }
  }
  std::vector<Tensor> outputs(pieces.size());
  std::transform(pieces.begin(), pieces.end(), outputs.begin(), [](const auto& parts) { return cat(parts); });
  return outputs;
}

// To put another batch size into the shapes is a guess, so it is tried once against the pieces.
bool Interpreter::takes_any_batch(const Tensor& x) const {
  std::call_once(batch_is_tried_, [&] {
    const core::Modes outer = std::exchange(core::modes(), {.record = false});  // No trace is to see the trial.
    const core::Finally restore([&] { core::modes() = outer; });
    const RandomScope own({});
    const Index fixed = (*model_.inputs[0].shape)[0];
    try {
      const Args call{{}, false, fixed, Shape{2, fixed}.numel()};
      const Tensor trial = randn(x.shape().without(0).with(0, call.batch), x.dtype());
      const std::vector<Tensor> expected = run_in_pieces(trial, call, {});
      const std::vector<Tensor> outputs = run_steps({trial}, call, {});
      takes_any_batch_ =
          std::equal(outputs.begin(), outputs.end(), expected.begin(), [](const auto& y, const auto& right) {
            return allclose(y, right, 0, 1e-4 * abs(right.to(float64)).max().template item<double>());
          });
    } catch (const Error&) {
      takes_any_batch_ = false;
    }
  });
  return takes_any_batch_;
}

}  // namespace tarn::onnx
