#include "plan.hpp"

#include "fusion.hpp"

namespace tarn::graph {
namespace {

bool alike(const Variable& a, const Variable& b) {
  return a.base == b.base && a.is_input == b.is_input && a.requires_grad == b.requires_grad && a.varies == b.varies &&
         a.is_saved == b.is_saved && a.array.lies_as(b.array);
}

// Gives a step the noted ops that have changed, and fuses them again. Returns whether it had any.
bool update(Step& step, const std::vector<OpPtr>& changed) {
  if (step.noted_as) {
    const OpPtr& op = changed[*step.noted_as];
    if (op != nullptr) step.op = op;
    return op != nullptr;
  }
  bool any = false;
  for (Step& part : step.parts) any = update(part, changed) || any;
  if (any) step.op = step.fused();
  return any;
}

// What the function holds needs memory of its own in each call, so it cannot be worked out just once.
void let_held_vary(Graph& graph) {
  const auto varies = [&](Id id) {
    const Variable& variable = graph.variables[id];
    return variable.varies || (variable.is_held && !variable.is_input);
  };
  for (const Step& step : graph.steps) {
    if (!varies(step.output) && !varies(step.extra) && std::ranges::none_of(step.inputs, varies)) continue;
    for (const Id id : {step.output, step.extra}) graph.variables[id].varies = id != no_variable;
  }
}

}  // namespace

Plan::Plan(const Graph& noted, Index wait) : pattern_(noted), wait_(wait) {
  for (Variable& variable : pattern_.variables) {
    if (variable.is_input) variable.array = variable.array.outline();
    variable.node = nullptr;
  }
  for (std::size_t s = 0; s < pattern_.steps.size(); ++s) {
    pattern_.steps[s].name = pattern_.steps[s].op->name();
    pattern_.steps[s].noted_as = s;
  }
  graph_ = pattern_;
  graph_.drop_unused();
  if (wait_ > 0) make_program(false);
}

bool Plan::fits(const Graph& noted) const {
  const auto steps_alike = [&](const Step& a, const Step& b) {
    if (a.output != b.output || a.extra != b.extra || a.records != b.records || a.inputs != b.inputs) return false;
    return a.op->equals(*b.op) ||
           fuse_alike(*a.op, *b.op, a.inputs.empty() ? 0 : noted.variables[a.inputs[0]].array.rank());
  };
  return noted.outputs == pattern_.outputs && noted.arguments == pattern_.arguments &&
         std::ranges::equal(noted.variables, pattern_.variables, alike) &&
         std::ranges::equal(noted.steps, pattern_.steps, steps_alike) && has_settings();
}

void Plan::make_program(bool fused) {
  is_lowered_ = fused && graph_.is_pure();
  if (is_lowered_) let_held_vary(graph_);
  if (fused) fuse(graph_);
  description_ = std::make_shared<const std::string>(program_.emplace(graph_, is_lowered_).describe());
}

// This is why a number that changes in each call needs no new plan.
void Plan::take_ops(const Graph& noted) {
  std::vector<OpPtr> changed;
  for (std::size_t s = 0; s < noted.steps.size(); ++s) {
    if (noted.steps[s].op->equals(*pattern_.steps[s].op)) continue;
    changed.resize(noted.steps.size());
    changed[s] = pattern_.steps[s].op = noted.steps[s].op;
  }
  if (changed.empty()) return;
  for (std::size_t s = 0; s < graph_.steps.size(); ++s) {
    if (update(graph_.steps[s], changed) && program_) program_->forget(s);
  }
}

std::vector<Tensor> Plan::run(const Graph& noted, Workspaces& workspaces) {
  state_.clear();
  take_ops(noted);
  if (wait_ == 0) make_program(true);
  if (wait_ >= 0) --wait_;
  return program_.value().run(noted, workspaces);
}

void Plan::remember(const State& state, const Graph& noted, const Array& x) {
  const auto draws = [](const Step& step) { return step.inputs.empty(); };
  if (is_lowered_ && noted.outputs.size() == 1 && std::ranges::none_of(noted.steps, draws) &&
      program_.value().data_inputs() == noted.arguments && noted.variables[noted.arguments[0]].array.is(x))
    state_ = state;
}

bool Plan::can_repeat(const State& state, const Array& x) const {
  return state == state_ && x.lies_as(pattern_.variables[pattern_.arguments[0]].array) && has_settings();
}

Tensor Plan::repeat(const Array& x, Workspaces& workspaces) const {
  return program_.value().run_again([&](Id) { return Tensor(x); }, workspaces)[0];
}

}  // namespace tarn::graph
