#include "interpreter.hpp"

#include <tarn/core/allocator.hpp>
#include <tarn/nn/inspect.hpp>

namespace tarn::onnx {
namespace {

// An optional output that nothing reads need not be computed, or even supported.
void drop_unread_outputs(Model& model) {
  std::set<std::string> read;
  for (const Port& output : model.outputs) read.insert(output.name);
  for (const Node& node : model.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  read.erase("");
  for (Node& node : model.nodes) {
    while (!is_one_of(node, {"Split", "If"}) && node.outputs.size() > 1 && !read.contains(node.outputs.back()))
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
  std::vector<std::string> all = settings.unsupported();
  for (const Branch& branch : branches_of(node)) {
    Model inner = *branch;
    drop_unread_outputs(inner);
    for (const Node& each : inner.nodes) {
      for (const std::string& what : unsupported_in(each, model)) all.push_back(what);
    }
  }
  return all;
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

Index elements_in(const Batched& value) {
  Index count = 0;
  for (const Tensor& tensor : value.tensors) count += tensor.defined() ? tensor.numel() : 0;
  return count;
}

}  // namespace

Tensor blank_input(const Model& model, const Shape& shape) {
  constexpr Index most = Index{1} << 26;
  check(shape.numel(model.source) <= most, model.source, ": an input of shape ", shape,
        " is too large to try the graph on; the limit is ", most, " elements");
  return zeros(shape, model.inputs[0].dtype);
}

Interpreter::Interpreter(Model given) : model_(std::move(given)) {
  drop_unread_outputs(model_);
  check_support(model_);
  sort_nodes(model_);
  weights_ = find_weights(model_);
  make_steps();
}

void Interpreter::make_steps() {
  const auto id_of = [&](const std::string& name) { return ids_.emplace(name, ids_.size()).first->second; };
  for (const Port& input : model_.inputs) id_of(input.name);
  for (const auto& [name, value, location, narrowed_to] : model_.initializers) {
    const Id id = id_of(name);
    if (!weights_.contains(name)) steps_.push_back({nullptr, constant_kernel(value), {}, {id}});
  }
  const Flow flow(model_);
  for (const Node& node : model_.nodes) {
    Settings settings(node, model_);
    Step step{&node, node.op == "If" ? conditional(node) : operators().at(node.op).make(settings)};
    for (const std::string& name : node.inputs) step.inputs.push_back(id_of(name));
    for (const std::string& name : node.outputs) step.outputs.push_back(id_of(name));
    step.varies = !flow.data_of(node).empty();
    steps_.push_back(std::move(step));
  }
  given_.resize(ids_.size());
  for (const auto& [name, weight] : weights_) given_[ids_.at(name)] = {{weight.value}};
  std::set<Id> needed_later;
  for (const Port& output : model_.outputs) needed_later.insert(id_of(output.name));
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const Id id : step->inputs) {
      if (needed_later.insert(id).second) step->last_uses.push_back(id);
    }
  }
}

// Each branch is a graph of its own, and only the chosen one runs.
Kernel Interpreter::conditional(const Node& node) {
  const auto kernel_of = [&](const char* name, std::size_t first_input) -> Kernel {
    return [first_input,
            branch = std::make_shared<const Interpreter>(*attribute_of(node, name, Branch()))](const Args& in) {
      std::vector<Batched> inputs;
      for (const Tensor& x : in.tensors.subspan(first_input, branch->model_.inputs.size())) inputs.push_back({{x}});
      std::vector<Tensor> outputs;
      for (const Batched& y : branch->run_steps(inputs, in, {})) outputs.push_back(y.tensors[0]);
      return outputs;
    };
  };
  const std::size_t taken_by_then = attribute_of(node, "then_branch", Branch())->inputs.size();
  return [no = kernel_of("else_branch", 1), yes = kernel_of("then_branch", node.inputs.size() - taken_by_then)](
             const Args& in) { return in[0].item<bool>() ? yes(in) : no(in); };
}

void Interpreter::bind(const std::map<std::string, Tensor>& by_key) {
  for (auto& [name, value, location, narrowed_to] : model_.initializers) {
    if (!weights_.contains(name)) continue;
    weights_.at(name).value = value = by_key.at(weights_.at(name).key);
    given_[ids_.at(name)] = {{value}};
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
  Args call{{}, training, room_for(inputs)};
  if (has_fixed_batch) std::tie(call.fixed_batch, call.batch) = std::pair(declared[0], inputs[0].size(0));
  const bool is_as_declared = call.batch == call.fixed_batch;
  std::vector<Batched> values(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    values[i] = {{inputs[i]}, is_as_declared ? Batched::shared : Batched::joined};
  try {
    call.check_whole(call.batch > 0);
    std::vector<Tensor> outputs;
    for (const Batched& y : run_steps(values, call, listener))
      outputs.push_back(is_as_declared ? y.tensors[0] : rows_of(y, call));
    return outputs;
  } catch (const Error& error) {
    fail(model_.source, ": ", error.what());
  }
}

void Interpreter::dry_run(const Shape& input, const Listener& listener) const {
  const nn::DryRun as_in_eval;
  run({blank_input(model_, input)}, false, listener);
}

// A small file can ask for any amount of memory. Its own tensors are there already, so they may be copied once.
Index Interpreter::room_for(const std::vector<Tensor>& inputs) const {
  const Index half_of_memory = machine_memory() / 2 / size_of(float32);
  Index room = least_room;
  for (const Initializer& tensor : model_.initializers) room += tensor.value.numel();
  for (const Tensor& x : inputs) room += room_per_input * std::min(x.numel(), half_of_memory);
  return std::min(room, half_of_memory);
}

std::vector<Batched> Interpreter::run_steps(const std::vector<Batched>& inputs, Args call,
                                            const Listener& listener) const {
  std::vector<Batched> values = given_;
  std::copy(inputs.begin(), inputs.end(), values.begin() + 1);
  std::vector<Index> held(values.size());
  std::vector<Tensor> weights;  // That the listener has yet to hear of.
  for (const Step& step : steps_) {
    std::vector<Batched> operands;
    for (const Id id : step.inputs) {
      operands.push_back(values[id]);
      if (listener && given_[id].tensors[0].defined()) weights.push_back(given_[id].tensors[0]);
    }
    std::vector<Shape> shapes;
    try {
      const std::vector<Batched> results = step.node == nullptr ? std::vector<Batched>{{step.kernel(call)}}
                                                                : run_batched(*step.node, step.kernel, operands, call);
      for (std::size_t i = 0; i < results.size(); ++i) {
        shapes.push_back(results[i].tensors[0].shape());
        if (step.outputs[i] == 0) continue;
        call.check_room(shapes.back());
        values[step.outputs[i]] = results[i];
        call.room -= held[step.outputs[i]] = elements_in(results[i]);
      }
    } catch (const Error& error) {
      if (step.node == nullptr) throw;
      fail(step.node->op, " node '", name_of(*step.node), "': ", error.what());
    }
    if (listener && step.varies) listener(*step.node, shapes, std::exchange(weights, {}));
    for (const Id id : step.last_uses) {
      values[id] = {};
      call.room += held[id];
    }
  }
  std::vector<Batched> outputs;
  for (const Port& output : model_.outputs) outputs.push_back(values[ids_.at(output.name)]);
  return outputs;
}

}  // namespace tarn::onnx
