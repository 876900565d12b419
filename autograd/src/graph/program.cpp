#include "program.hpp"

#include <tarn/autograd/ops/shared.hpp>

#include <cstring>
#include <set>

#include "formula_op.hpp"
#include "fusion.hpp"

namespace tarn::graph {
namespace {

constexpr std::size_t most_joined = 4;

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
      is_stale_(graph.steps.size(), true),
      joins_(graph.steps.size()),
      run_names_(graph.steps.size()) {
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
    for (std::size_t s = stage.begin, first = s; s < stage.end; ++s) {
      joins_[s] = threads > 1 && s > stage.begin && can_join(s, first);
      if (!joins_[s]) first = s;
      run_names_[first] = joins_[s] ? joined_names(run_names_[first], graph_.steps[s].name) : graph_.steps[s].name;
    }
  }
  is_stale_.assign(is_stale_.size(), any_stale_ = false);
}

// Whether each thread takes whole micro-batches. If those do not come out nearly even, all threads work on each op.
bool Program::splits_among_threads(const Stage& stage) const {
  return stage.parts > 1 && 4 * stage.parts >= 3 * threads_ * core::ceil_div(stage.parts, threads_);
}

// A 1x1 convolution needs no other pixels than its own, so it can join the products from `first` on. The threads then
// need not wait for each other between them, and each finds its input in its own cache.
bool Program::can_join(std::size_t s, std::size_t first) const {
  const Instruction& instruction = instructions_[s];
  if (s - first == most_joined || !instructions_[s - 1].product || !instruction.product ||
      !instruction.product->convolution.run_pixels || instruction.operands[0].id != graph_.steps[s - 1].output)
    return false;
  const auto is_unfinished = [&](const Instruction::Operand& operand) {
    return std::any_of(&graph_.steps[first], &graph_.steps[s],
                       [&](const Step& step) { return step.output == operand.id; });
  };
  constexpr Index least_pixels = 12;  // For each thread. With fewer, it is better to share out the weights.
  return std::none_of(instruction.operands.begin() + 1, instruction.operands.end(), is_unfinished) &&
         instruction.shape.without(1).numel() >= least_pixels * threads_;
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

// Appends a step's operands. `own` has the values of this micro-batch, and `whole` those of earlier stages. With one
// part, they are the same.
void Program::gather(std::size_t s, const Workspace& whole, Workspace& own, Index part, Index parts) const {
  const bool has_kernel = instructions_[s].has_kernel();
  for (const auto& [id, is_cut] : instructions_[s].operands) {
    if (const Tensor& value = own.values[id]; value.defined()) {
      has_kernel ? own.arrays.push_back(value.array()) : own.operands.push_back(value);
      continue;
    }
    Array given = whole.values[id].defined() ? whole.values[id].array() : fixed(id);
    if (is_cut) given = micro_batch(given, part, parts);
    has_kernel ? own.arrays.push_back(std::move(given)) : own.operands.push_back(Tensor(std::move(given)));
  }
}

Array Program::output_for(std::size_t s, Workspace& space, bool is_whole) const {
  const Instruction& instruction = instructions_[s];
  const Variable& result = graph_.variables[graph_.steps[s].output];
  const bool leaves = result.is_held && is_whole;  // The workspace goes on to other calls.
  return leaves ? Array::empty_in_order(instruction.shape, result.dtype(), instruction.order)
                : space.empty(instruction.shape, result.dtype(), instruction.order);
}

// A product, and those that join it. Their operands follow one another in the workspace.
void Program::run_products(std::size_t first, std::size_t end, Workspace& space) const {
  struct Link {
    const ProductKernel* kernel;
    std::span<Array> operands;
    const Array* y;
  };
  std::array<Link, most_joined> links{};
  Index pixel_cost = 0;
  for (std::size_t s = first, taken = 0; s < end; taken += instructions_[s++].operands.size()) {
    const Link link = links[s - first] = {instructions_[s].product.get(),
                                          std::span(space.arrays).subspan(taken, instructions_[s].operands.size()),
                                          &space.values[graph_.steps[s].output].array()};
    link.kernel->arrange(link.operands, *link.y, space);
    if (s > first) pixel_cost += link.kernel->convolution.pixel_cost;
  }
  const Index channels = links[0].y->size(1);
  const auto run_others = [&](Index begin, Index stop) {
    for (const Link& link : std::span(links).subspan(1, end - first - 1))
      link.kernel->run_pixels(link.operands, *link.y, {begin / channels, (stop - begin) / channels});
  };
  const core::Sequel others{run_others, core::ceil_div(pixel_cost, channels)};
  links[0].kernel->run(links[0].operands, *links[0].y, end > first + 1 ? &others : nullptr);
}

void Program::run_stage(const Stage& stage, const Workspace& whole, Workspace& own, Index part) const {
  const bool is_whole = stage.parts == 1;
  for (std::size_t first = stage.begin, end = first; first < stage.end; first = end) {
    const Instruction& instruction = instructions_[first];
    do {
      gather(end, whole, own, part, stage.parts);
      if (instruction.has_kernel()) own.values[graph_.steps[end].output] = Tensor(output_for(end, own, is_whole));
    } while (++end < stage.end && joins_[end]);

    if (instruction.has_kernel()) {
      const OpTimer timer(run_names_[first]);
      instruction.product ? run_products(first, end, own)
                          : instruction.kernel(own.arrays, own.values[graph_.steps[first].output].array(), own);
      own.arrays.clear();
    } else {
      run_op(first, own);
    }
    for (std::size_t s = first; s < end; ++s) {
      const Id made = graph_.steps[s].output;
      if (is_whole && graph_.variables[made].is_held) own.values[made] = as_noted(made, own.values[made]);
      for (const Id id : last_uses_[s]) own.values[id] = {};
    }
  }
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
        run_stage(stage, whole, own, part);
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
      stage.parts > 1 ? run_in_micro_batches(number, whole, workspaces) : run_stage(stage, whole, whole, 0);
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
