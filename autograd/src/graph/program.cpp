#include "program.hpp"

#include <tarn/autograd/ops/shared.hpp>

#include <cstring>
#include <set>

#include "formula_op.hpp"

namespace tarn::graph {
namespace {

Array micro_batch(const Array& whole, Index part, Index parts) {
  const Index samples = whole.shape()[0] / parts;
  return whole.slice(0, part * samples, (part + 1) * samples);
}

// Puts the steps that do not vary first, and returns their number. Random numbers are drawn for the whole batch, and
// would part a stage, so they come next, while memory allows.
std::size_t hoist_steps(Graph& graph) {
  std::vector<Step> fixed, draws, rest;
  Index bytes_for_draws = 16 << 20;
  for (Step& step : std::exchange(graph.steps, {})) {
    const Variable& result = graph.variables[step.output];
    if (step.inputs.empty()) bytes_for_draws -= result.bytes();
    const bool is_early_draw = step.inputs.empty() && bytes_for_draws >= 0;
    (!result.varies ? fixed : is_early_draw ? draws : rest).push_back(std::move(step));
  }
  for (std::vector<Step>* group : {&fixed, &draws, &rest}) std::ranges::move(*group, std::back_inserter(graph.steps));
  return fixed.size();
}

}  // namespace

Program::Program(Graph& graph, bool lowered)
    : graph_(graph),
      lowered_(lowered),
      fixed_(graph.variables.size()),
      instructions_(graph.steps.size()),
      is_stale_(graph.steps.size(), true) {
  for (const Variable& variable : graph.variables) {
    if (!variable.is_input) continue;
    lowered && !variable.varies ? stamps_.push_back({variable.base}) : data_inputs_.push_back(variable.base);
  }
  stages_ = lowered ? plan_stages(graph, hoist_steps(graph)) : std::vector<Stage>{{0, graph.steps.size()}};
  last_uses_ = graph.last_uses();
  for (const Stage& stage : stages_) {
    std::set<Id> alive;
    for (std::size_t s = stage.begin; s < stage.end; ++s) {
      alive.insert(graph.steps[s].output);
      for (const Id id : last_uses_[s]) alive.erase(id);
    }
    results_.emplace_back(alive.begin(), alive.end());
  }
}

// Returns whether the input has changed. A number is another array in each call, so it is its value that counts.
bool Program::follow(Stamp& stamp, const Array& now) {
  std::optional<Saved>& before = fixed_[stamp.id];
  if (now.rank() == 0) {
    const auto size = static_cast<std::size_t>(size_of(now.dtype()));
    if (before && std::memcmp(before->array().bytes(), now.bytes(), size) == 0) return false;
    before.emplace(now.clone());
    return true;
  }
  const std::uint64_t revision = now.storage()->revision();
  if (std::exchange(stamp.revision, revision) == revision && before && before->array().is(now)) return false;
  before.emplace(now);
  return true;
}

// Works out again just what depends on a weight, a number or an op that has changed.
void Program::prepare(const Graph& noted) {
  std::vector<bool> has_changed;
  for (Stamp& stamp : stamps_) {
    if (!follow(stamp, noted.variables[stamp.id].array)) continue;
    has_changed.resize(fixed_.size());
    has_changed[stamp.id] = any_stale_ = true;
  }
  if (!any_stale_) return;
  has_changed.resize(fixed_.size());
  // The marks stay until the end, in case a step throws.
  const auto mark_if_stale = [&](std::size_t s) {
    if (std::ranges::any_of(graph_.steps[s].inputs, [&](Id id) { return has_changed[id]; })) is_stale_[s] = true;
  };

  const std::size_t hoisted = stages_.empty() ? graph_.steps.size() : stages_[0].begin;
  for (std::size_t s = 0; s < graph_.steps.size(); ++s) {
    if (s < hoisted || instructions_[s].holds_weights) mark_if_stale(s);
    if (s >= hoisted || !is_stale_[s]) continue;
    for (const Id id : {graph_.steps[s].output, graph_.steps[s].extra}) has_changed[id] = id != no_variable;
  }
  Workspace space;
  space.values.resize(hoisted > 0 ? fixed_.size() : 0);
  for (std::size_t s = 0; s < hoisted; ++s) {
    if (!is_stale_[s]) continue;
    const Step& step = graph_.steps[s];
    instructions_[s] = plain_instruction(graph_, step, 1);
    for (const Id id : step.inputs) space.operands.emplace_back(fixed(id));
    run_op(s, space);
    for (const Id id : {step.output, step.extra}) {
      if (id != no_variable) fixed_[id].emplace(space.values[id].array());
    }
  }
  const auto weights = [&](Id id) { return fixed(id); };
  for (const Stage& stage : stages_) {
    const int threads = splits_among_threads(stage) ? 1 : threads_;
    for (std::size_t s = stage.begin; s < stage.end; ++s) {
      if (!is_stale_[s]) continue;
      const Step& step = graph_.steps[s];
      instructions_[s] =
          lowered_ ? lower(graph_, step, stage.parts, weights, threads) : plain_instruction(graph_, step, 1);
    }
  }
  is_stale_.assign(is_stale_.size(), any_stale_ = false);
}

// Whether each thread takes whole micro-batches. If those do not come out nearly even, all threads work on each op.
bool Program::splits_among_threads(const Stage& stage) const {
  return stage.parts > 1 && 4 * stage.parts >= 3 * threads_ * core::ceil_div(stage.parts, threads_);
}

// The function has been told how each result lies in memory, and it or an op may count on that.
Tensor Program::as_noted(Id id, const Tensor& value) const {
  const Variable& variable = graph_.variables[id];
  if (id == no_variable || variable.base != id || value.strides() == variable.array.strides()) return value;
  const Shape order = variable.order();
  return value.array().has_order(order) ? value : ops::copy_in_order(value, order);
}

void Program::run_op(std::size_t s, Workspace& space) const {
  const Step& step = graph_.steps[s];
  const Instruction& instruction = instructions_[s];
  const core::ModesScope scope;
  core::modes().record = step.records;
  for (std::size_t i = 0; i < step.inputs.size() && lowered_; ++i)
    space.operands[i] = as_noted(step.inputs[i], space.operands[i]);
  if (const auto* formula = instruction.op->as<FormulaOp>()) {
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (!formula->has_gradient_for(i) && space.operands[i].requires_grad())
        space.operands[i] = space.operands[i].detach();
    }
  }
  Tensor extra;
  const Tensor y = detail::apply_noted(instruction.op, {space.operands}, step.extra != no_variable ? &extra : nullptr);
  space.operands.clear();
  // A fused op may keep an input that the plain ones do not, and that the function is thus free to change in place.
  for (std::size_t i = 0; !step.parts.empty() && y.requires_grad() && i < y.node()->step->inputs.size(); ++i) {
    const Variable& memory = graph_.variables[graph_.variables[step.inputs[i]].base];
    if ((memory.is_input || memory.is_held) && !memory.is_saved) y.node()->step->inputs[i].allow_changes();
  }
  const auto keep = [&](Id id, const Tensor& value) {
    const DType dtype = graph_.variables[id].dtype();
    check(value.shape() == instruction.shape && value.dtype() == dtype, step.op->name(), ": its value is ",
          value.dtype(), ' ', value.shape(), ", but its `infer` says ", dtype, ' ', instruction.shape);
    space.values[id] = as_noted(id, value);
  };
  keep(step.output, y);
  if (step.extra != no_variable) keep(step.extra, extra);
}

void Program::run_kernel(std::size_t s, Workspace& space, bool is_whole) const {
  const Step& step = graph_.steps[s];
  const Instruction& instruction = instructions_[s];
  const Variable& result = graph_.variables[step.output];
  const OpTimer timer(step.name);
  const bool leaves = result.is_held && is_whole;  // The workspace goes on to other calls.
  Array y = leaves ? Array::empty_in_order(instruction.shape, result.dtype(), instruction.order)
                   : space.empty(instruction.shape, result.dtype(), instruction.order);
  instruction.kernel(space.arrays, y, space);
  space.arrays.clear();
  space.values[step.output] = leaves ? as_noted(step.output, Tensor(y)) : Tensor(std::move(y));
}

// `own` has the values of this micro-batch, and `whole` those of earlier stages. With one part, they are the same.
void Program::run_step(std::size_t s, const Workspace& whole, Workspace& own, Index part, Index parts) const {
  const Instruction& instruction = instructions_[s];
  for (const auto& [id, is_cut] : instruction.operands) {
    if (const Tensor& value = own.values[id]; value.defined()) {
      instruction.kernel ? own.arrays.push_back(value.array()) : own.operands.push_back(value);
      continue;
    }
    Array given = whole.values[id].defined() ? whole.values[id].array() : fixed(id);
    if (is_cut) given = micro_batch(given, part, parts);
    instruction.kernel ? own.arrays.push_back(std::move(given)) : own.operands.push_back(Tensor(std::move(given)));
  }
  instruction.kernel ? run_kernel(s, own, parts == 1) : run_op(s, own);
  for (const Id id : last_uses_[s]) own.values[id] = {};
}

void Program::run_in_micro_batches(std::size_t stage_number, Workspace& whole, Workspaces& workspaces) const {
  const Stage& stage = stages_[stage_number];
  for (const Id id : results_[stage_number]) {
    const Variable& result = graph_.variables[id];
    whole.values[id] = Tensor(result.is_held ? Array::empty_in_order(result.shape(), result.dtype(), result.order())
                                             : whole.empty(result.shape(), result.dtype(), result.order()));
  }
  const auto run_parts = [&](Index first, Index last) {
    const core::ModesScope scope;
    core::modes().alone |= splits_among_threads(stage);
    workspaces.lend(fixed_.size(), [&](Workspace& own) {
      for (Index part = first; part < last; ++part) {
        for (std::size_t s = stage.begin; s < stage.end; ++s) run_step(s, whole, own, part, stage.parts);
        for (const Id id : results_[stage_number])
          micro_batch(whole.values[id].array(), part, stage.parts).copy_from(std::exchange(own.values[id], {}).array());
      }
    });
  };
  constexpr Index worth_a_thread = 1 << 20;
  splits_among_threads(stage) ? core::parallel_for(stage.parts, worth_a_thread, run_parts) : run_parts(0, stage.parts);
  for (std::size_t s = stage.begin; s < stage.end; ++s) {
    for (const Id id : last_uses_[s]) whole.values[id] = {};
  }
}

std::vector<Tensor> Program::run(const Graph& noted, Workspaces& workspaces) {
  prepare(noted);
  return run_again([&](Id id) { return Node::attach(noted.variables[id].array, noted.variables[id].node); },
                   workspaces);
}

std::vector<Tensor> Program::run_again(const std::function<Tensor(Id)>& data, Workspaces& workspaces) const {
  std::vector<Tensor> results;
  workspaces.lend(fixed_.size(), [&](Workspace& whole) {
    for (const Id id : data_inputs_) whole.values[id] = data(id);
    for (std::size_t number = 0; number < stages_.size(); ++number) {
      const Stage& stage = stages_[number];
      if (stage.parts > 1) run_in_micro_batches(number, whole, workspaces);
      for (std::size_t s = stage.begin; s < stage.end && stage.parts == 1; ++s) run_step(s, whole, whole, 0, 1);
    }
    for (const Id id : graph_.outputs) results.push_back(std::exchange(whole.values[id], {}));
    for (const Id id : data_inputs_) whole.values[id] = {};
  });
  return results;
}

std::string Program::describe() const {
  std::string lines;
  for (const Stage& stage : stages_) {
    if (stage.parts > 1) lines += text("in ", stage.parts, " micro-batches:\n");
    for (std::size_t s = stage.begin; s < stage.end; ++s)
      lines += (stage.parts > 1 ? "  " : "") + graph_.describe(graph_.steps[s]);
  }
  return lines;
}

}  // namespace tarn::graph
