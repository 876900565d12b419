#include "program.hpp"

#include <cstring>
#include <set>

namespace tarn::graph {
namespace {

Array piece_of(const Array& whole, Index piece, Index pieces) {
  const Index samples = whole.shape()[0] / pieces;
  return whole.slice(0, piece * samples, (piece + 1) * samples);
}

}  // namespace

Program::Program(Graph& graph)
    : graph_(graph),
      fixed_(graph.variables.size()),
      instructions_(graph.steps.size()),
      is_stale_(graph.steps.size(), true),
      is_output_(graph.variables.size()) {
  // Random numbers are drawn for the whole batch, and would part a stage. So they come first, while memory allows.
  Index room_for_draws = 16 << 20;
  const auto turn_of = [&](const Step& step) {
    const Variable& result = graph.variables[step.output];
    if (!result.varies) return 0;
    if (step.inputs.empty()) room_for_draws -= result.bytes();
    return step.inputs.empty() && room_for_draws >= 0 ? 1 : 2;
  };
  std::array<std::vector<Step>, 3> turns;
  for (Step& step : std::exchange(graph.steps, {}))
    turns.at(static_cast<std::size_t>(turn_of(step))).push_back(std::move(step));
  for (std::vector<Step>& turn : turns) std::move(turn.begin(), turn.end(), std::back_inserter(graph.steps));

  for (const Variable& variable : graph.variables) {
    if (variable.is_input && variable.varies) data_inputs_.push_back(variable.base);
    if (variable.is_input && !variable.varies) stamps_.push_back({variable.base});
  }
  for (const Id id : graph.outputs) is_output_[id] = true;
  last_uses_ = graph.last_uses();
  stages_ = plan_stages(graph, turns[0].size());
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
    if (before && std::memcmp(before->array.bytes(), now.bytes(), size) == 0) return false;
    before.emplace(now.clone());
    return true;
  }
  const std::uint64_t revision = now.storage()->revision();
  if (std::exchange(stamp.revision, revision) == revision && before && before->array.is(now)) return false;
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
  const auto is_stale = [&](std::size_t s) {
    return is_stale_[s] || std::ranges::any_of(graph_.steps[s].inputs, [&](Id id) { return has_changed[id]; });
  };
  const auto fixed = [&](Id id) { return fixed_[id] ? fixed_[id]->array : Array(); };

  for (std::size_t s = 0; s < (stages_.empty() ? graph_.steps.size() : stages_[0].begin); ++s) {
    if (!is_stale(s)) continue;
    const Step& step = graph_.steps[s];
    std::vector<Array> inputs;
    for (const Id id : step.inputs) inputs.push_back(fixed(id));
    const Value value = value_of(*step.op, inputs);
    fixed_[step.output].emplace(value.output);
    has_changed[step.output] = true;
    if (step.extra == no_variable) continue;
    fixed_[step.extra].emplace(value.extra);
    has_changed[step.extra] = true;
  }
  for (const Stage& stage : stages_) {
    for (std::size_t s = stage.begin; s < stage.end; ++s) {
      if (is_stale_[s] || (instructions_[s].holds_weights && is_stale(s)))
        instructions_[s] =
            make_instruction(graph_, graph_.steps[s], fixed, stage.pieces, has_lanes(stage) ? 1 : threads_);
    }
  }
  is_stale_.assign(is_stale_.size(), any_stale_ = false);
}

// Whether each thread takes whole pieces. If those do not come out nearly even, all threads work on each op.
bool Program::has_lanes(const Stage& stage) const {
  return stage.pieces > 1 && 4 * stage.pieces >= 3 * threads_ * core::ceil_div(stage.pieces, threads_);
}

// `own` has the values of this piece, and `whole` those of earlier stages. With one piece, they are the same.
void Program::run_step(std::size_t s, const Workspace& whole, Workspace& own, Index piece, Index pieces) const {
  const Step& step = graph_.steps[s];
  const OpTimer timer(step.name);
  for (const auto& [id, is_cut] : instructions_[s].operands) {
    const Array& given = fixed_[id] ? fixed_[id]->array : whole.values[id];
    own.operands.push_back(own.values[id].defined() ? own.values[id] : is_cut ? piece_of(given, piece, pieces) : given);
  }
  Value value = instructions_[s].run(own.operands, own);
  own.values[step.output] = std::move(value.output);
  if (step.extra != no_variable) own.values[step.extra] = std::move(value.extra);
  own.operands.clear();
  for (const Id id : last_uses_[s]) own.values[id] = {};
}

void Program::run_in_pieces(std::size_t stage_number, Workspace& whole, Workspaces& workspaces) const {
  const Stage& stage = stages_[stage_number];
  for (const Id id : results_[stage_number]) {
    const Variable& result = graph_.variables[id];
    whole.values[id] = is_output_[id] ? Array::empty_in_order(result.shape(), result.dtype(), result.order())
                                      : whole.empty(result.shape(), result.dtype(), result.order());
  }
  const auto run_pieces = [&](Index first, Index last) {
    const core::ModesScope scope;
    core::modes().alone |= has_lanes(stage);
    workspaces.lend(fixed_.size(), [&](Workspace& own) {
      for (Index piece = first; piece < last; ++piece) {
        for (std::size_t s = stage.begin; s < stage.end; ++s) run_step(s, whole, own, piece, stage.pieces);
        for (const Id id : results_[stage_number])
          piece_of(whole.values[id], piece, stage.pieces).copy_from(std::exchange(own.values[id], {}));
      }
    });
  };
  constexpr Index worth_a_thread = 1 << 20;
  has_lanes(stage) ? core::parallel_for(stage.pieces, worth_a_thread, run_pieces) : run_pieces(0, stage.pieces);
  for (std::size_t s = stage.begin; s < stage.end; ++s) {
    for (const Id id : last_uses_[s]) whole.values[id] = {};
  }
}

std::vector<Tensor> Program::run(const ValueOf& data, Workspaces& workspaces) const {
  std::vector<Tensor> results;
  workspaces.lend(fixed_.size(), [&](Workspace& whole) {
    for (const Id id : data_inputs_) whole.values[id] = data(id);
    for (std::size_t number = 0; number < stages_.size(); ++number) {
      const Stage& stage = stages_[number];
      if (stage.pieces > 1) run_in_pieces(number, whole, workspaces);
      for (std::size_t s = stage.begin; s < stage.end && stage.pieces == 1; ++s) run_step(s, whole, whole, 0, 1);
    }
    for (const Id id : graph_.outputs) {
      Array y = fixed_[id] ? fixed_[id]->array : std::exchange(whole.values[id], {});
      y = y.in_order(graph_.variables[id].order());
      results.emplace_back(y.storage().use_count() > 1 ? y.clone() : y);  // The workspace goes on to other calls.
    }
    for (const Id id : data_inputs_) whole.values[id] = {};
  });
  return results;
}

std::string Program::describe() const {
  std::string lines;
  for (const Stage& stage : stages_) {
    if (stage.pieces > 1) lines += text("in ", stage.pieces, " pieces:\n");
    for (std::size_t s = stage.begin; s < stage.end; ++s)
      lines += (stage.pieces > 1 ? "  " : "") + graph_.describe(graph_.steps[s]);
  }
  return lines;
}

}  // namespace tarn::graph
