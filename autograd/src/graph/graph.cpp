#include "graph.hpp"

#include <tarn/core/parallel.hpp>

#include "ops/shared.hpp"

namespace tarn::graph {

bool Step::changes_inputs() const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != no_variable && op->changes(i)) return true;
  }
  return false;
}

std::vector<std::vector<Id>> Graph::last_uses() const {
  std::vector<std::vector<Id>> ending(steps.size());
  std::vector<bool> needed_later(variables.size());
  needed_later[no_variable] = true;
  for (const Id id : outputs) needed_later[id] = true;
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

void Graph::drop_unused() {
  std::vector<bool> needed(variables.size());
  for (const Id id : outputs) needed[id] = true;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const bool gives_needed = needed[step->output] || (step->extra != no_variable && needed[step->extra]);
    if (!gives_needed && !step->changes_inputs()) {
      step->op = nullptr;
      continue;
    }
    for (const Id id : step->inputs) needed[id] = true;
  }
  std::erase_if(steps, [](const Step& step) { return step.op == nullptr; });
}

bool Graph::is_pure() const {
  return std::none_of(steps.begin(), steps.end(),
                      [&](const Step& step) { return variables[step.output].requires_grad || step.changes_inputs(); });
}

std::string Graph::describe(const Step& step) const {
  const auto name_of = [&](Id id) { return id == argument ? "x" : text('v', id); };
  std::vector<std::string> operands;
  for (const Id id : step.inputs) {
    if (variables[id].varies) operands.push_back(name_of(id));
  }
  const std::string layer = step.layer != nullptr ? step.layer->key() : "";
  return text(name_of(step.output), " = ", step.name, '(', joined(operands), ") -> ", variables[step.output].shape(),
              layer.empty() ? "" : " in " + layer, '\n');
}

TapeRunner::TapeRunner(const Graph& noted, std::size_t variables) : values(variables), is_visible_(variables) {
  for (const Variable& variable : noted.variables) {
    if (!variable.is_input) continue;
    values[variable.base] = Node::attach(variable.array, variable.node);
    is_visible_[variable.base] = true;
  }
  for (const Id id : noted.outputs) is_visible_[noted.variables[id].base] = true;
}

void TapeRunner::run(const Graph& graph, const std::vector<std::vector<Id>>& last_uses) {
  for (std::size_t s = 0; s < graph.steps.size(); ++s) {
    run(graph, graph.steps[s]);
    for (const Id id : last_uses[s]) values[id] = {};
  }
}

void TapeRunner::run(const Graph& graph, const Step& step) {
  const core::ModesScope scope;
  core::modes().record = step.records;
  for (const Id id : step.inputs) operands_.push_back(values[id]);
  if (step.records && !step.parts.empty()) copy_what_could_change(graph, step);
  values[step.output] = apply_again(step.op, {operands_}, step.extra != no_variable ? &values[step.extra] : nullptr);
  operands_.clear();
  // The function has already been told how the results lie in memory.
  for (const Id id : {step.output, step.extra}) {
    if (id == no_variable || graph.variables[id].base != id) continue;
    const Shape order = graph.variables[id].order();
    if (!values[id].array().has_order(order)) values[id] = copy_in_order(values[id], order);
  }
}

std::vector<Tensor> TapeRunner::outputs(const Graph& graph) const {
  std::vector<Tensor> results;
  results.reserve(graph.outputs.size());
  for (const Id id : graph.outputs) results.push_back(values[id]);
  return results;
}

// A fused op may keep an input that the plain ones do not, and that the function is thus free to change in place.
void TapeRunner::copy_what_could_change(const Graph& graph, const Step& step) {
  if (!graph.variables[step.output].requires_grad) return;
  const Reads reads = step.op->reads({operands_});
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const Id base = graph.variables[step.inputs[i]].base;
    if (reads.inputs[i] && is_visible_[base] && !graph.variables[base].is_saved) operands_[i] = operands_[i].clone();
  }
}

}  // namespace tarn::graph
