#include "graph.hpp"

namespace tarn::graph {

Variable::Variable(const Tensor& example)
    : shape(example.shape()),
      strides(example.array().strides()),
      order(example.array().memory_order()),
      dtype(example.dtype()),
      requires_grad(example.requires_grad()) {}

bool Variable::describes(const Tensor& tensor) const {
  return tensor.defined() && tensor.shape() == shape && tensor.array().strides() == strides &&
         tensor.dtype() == dtype && tensor.requires_grad() == requires_grad;
}

void Step::in_layer(core::Callback<> work) const {
  try {
    work();
  } catch (const Error& error) {
    if (layer.empty()) throw;
    fail("layer ", layer, ": ", error.what());
  }
}

bool Step::changes_inputs() const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != no_variable && op->changes(i)) return true;
  }
  return false;
}

Id Graph::add(const Variable& variable) {
  variables.push_back(variable);
  return variables.size() - 1;
}

std::vector<std::vector<Id>> Graph::last_uses() const {
  std::vector<std::vector<Id>> ending(steps.size());
  std::vector<bool> needed_later(variables.size());
  needed_later[no_variable] = needed_later[output] = true;
  for (std::size_t s = steps.size(); s-- > 0;) {
    std::vector<Id> touched = steps[s].inputs;
    touched.insert(touched.end(), {steps[s].output, steps[s].extra});
    for (const Id id : touched) {
      if (!needed_later[id]) ending[s].push_back(id);
      needed_later[id] = true;
    }
  }
  return ending;
}

std::vector<Tensor> Graph::given_tensors() const {
  std::vector<Tensor> tensors(variables.size());
  for (const auto& [id, weight] : weights) tensors[id] = Node::lock(weight);
  for (const auto& [id, constant] : constants) tensors[id] = Tensor(constant);
  return tensors;
}

bool Graph::is_pure() const {
  return !variables[output].requires_grad && std::none_of(steps.begin(), steps.end(), [&](const Step& step) {
    return variables[step.output].requires_grad || step.changes_inputs();
  });
}

std::string Graph::describe(const Step& step) const {
  std::string operands;
  for (const Id id : step.inputs) {
    if (variables[id].varies)
      operands += text(operands.empty() ? "" : ", ", id == input_variable ? "x" : text('v', id));
  }
  return text('v', step.output, " = ", step.name, '(', operands, ") -> ", variables[step.output].shape,
              step.layer.empty() ? "" : " in " + step.layer, '\n');
}

}  // namespace tarn::graph
