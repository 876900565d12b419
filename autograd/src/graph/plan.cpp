#include "plan.hpp"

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
  if (any) step.op = step.fuse(ops_of(step.parts));
  return any;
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
  if (wait_ > 0) describe_graph();
}

bool Plan::fits(const Graph& noted) const {
  const auto steps_alike = [&](const Step& a, const Step& b) {
    if (a.output != b.output || a.extra != b.extra || a.records != b.records || a.inputs != b.inputs) return false;
    return a.op->equals(*b.op) ||
           fuse_alike(*a.op, *b.op, a.inputs.empty() ? 0 : noted.variables[a.inputs[0]].array.rank());
  };
  return noted.outputs == pattern_.outputs && std::ranges::equal(noted.variables, pattern_.variables, alike) &&
         std::ranges::equal(noted.steps, pattern_.steps, steps_alike) && has_settings();
}

void Plan::improve_graph() {
  if (graph_.is_pure()) {
    // A program's results have memory of their own. The views of them that the function holds are taken afterwards.
    std::vector<bool> is_needed(pattern_.variables.size());
    for (const Id id : pattern_.outputs) is_needed[id] = true;
    for (std::size_t s = pattern_.steps.size(); s-- > 0;) {
      const Step& step = pattern_.steps[s];
      if (!is_needed[step.output] || pattern_.variables[step.output].base == step.output) continue;
      is_needed[step.output] = false;
      is_needed[step.inputs[0]] = true;
      views_.push_back(s);
    }
    std::reverse(views_.begin(), views_.end());
    graph_.outputs.clear();
    for (Id id = 0; id < is_needed.size(); ++id) {
      if (is_needed[id]) graph_.outputs.push_back(id);
    }
    graph_.drop_unused();
    improve(graph_);
    program_.emplace(graph_);
  } else {
    improve(graph_);
  }
  describe_graph();
}

void Plan::describe_graph() {
  last_uses_ = graph_.last_uses();
  std::string lines;
  for (const Step& step : graph_.steps) lines += graph_.describe(step);
  description_ = std::make_shared<const std::string>(program_ ? program_->describe() : lines);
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
  if (wait_ == 0) improve_graph();
  if (wait_ >= 0) --wait_;
  const auto data = [&](Id id) { return noted.variables[id].array; };
  if (program_) program_->prepare(noted);
  if (program_ && views_.empty()) return program_->run(data, workspaces);

  TapeRunner runner(noted, graph_.variables.size());
  if (program_) {
    const std::vector<Tensor> bases = program_->run(data, workspaces);
    for (std::size_t i = 0; i < bases.size(); ++i) runner.values[graph_.outputs[i]] = bases[i];
    for (const std::size_t s : views_) runner.run(noted, noted.steps[s]);
  } else {
    runner.run(graph_, last_uses_);
  }
  return runner.outputs(noted);
}

void Plan::remember(const State& state, const Graph& noted, const Array& x) {
  const auto draws = [](const Step& step) { return step.inputs.empty(); };
  if (program_ && views_.empty() && noted.outputs.size() == 1 && std::ranges::none_of(noted.steps, draws) &&
      program_->data_inputs() == std::vector{noted.argument} && noted.variables[noted.argument].array.is(x))
    state_ = state;
}

bool Plan::can_repeat(const State& state, const Array& x) const {
  return state == state_ && x.lies_as(pattern_.variables[pattern_.argument].array) && has_settings();
}

Tensor Plan::repeat(const Array& x, Workspaces& workspaces) const {
  return program_.value().run([&](Id) { return x; }, workspaces)[0];
}

}  // namespace tarn::graph
