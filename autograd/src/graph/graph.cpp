#include <tarn/autograd/graph.hpp>

namespace tarn::graph {

bool Step::changes_inputs() const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != no_variable && op->changes(i)) return true;
  }
  return false;
}

OpPtr Step::fused() const {
  std::vector<OpPtr> ops(parts.size());
  std::ranges::transform(parts, ops.begin(), &Step::op);
  return fuse(ops);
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
  const auto name_of = [&](Id id) {
    const auto position = std::ranges::find(arguments, id) - arguments.begin();
    if (position == std::ssize(arguments)) return text('v', id);
    return arguments.size() == 1 ? "x" : text('x', position);
  };
  std::vector<std::string> operands;
  for (const Id id : step.inputs) {
    if (variables[id].varies) operands.push_back(name_of(id));
  }
  const std::string layer = step.layer != nullptr ? step.layer->key() : "";
  return text(name_of(step.output), " = ", step.name, '(', joined(operands), ") -> ", variables[step.output].shape(),
              layer.empty() ? "" : " in " + layer, step.remark.empty() ? "" : "; stored, since " + step.remark, '\n');
}

}  // namespace tarn::graph
