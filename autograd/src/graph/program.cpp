#include "program.hpp"

#include <tarn/core/finally.hpp>

#include <set>

namespace tarn::graph {
namespace {

Array piece_of(const Array& whole, Index piece, Index pieces) {
  const Index samples = whole.shape()[0] / pieces;
  return whole.slice(0, piece * samples, (piece + 1) * samples);
}

}  // namespace

Program::Program(const Graph& graph) : graph_(graph) {
  for (const auto& [id, weight] : graph_.weights) {
    const Array array = Node::lock(weight).array();
    stamps_.push_back({Saved(array), array.storage()->version, array.storage()->returns});
  }
  const std::vector<Array> fixed = fold_constants();
  std::vector<bool> is_read(fixed.size());
  // Random numbers are drawn for the whole batch, and should not part a stage.
  // Not by stable_partition, of which Clang 19 warns in GCC 12's library.
  for (auto step = graph_.steps.begin(), front = step; step != graph_.steps.end(); ++step) {
    if (step->inputs.empty()) std::rotate(front++, step, step + 1);
  }
  last_uses_ = graph_.last_uses();
  stages_ = plan_stages(graph_);
  for (const Stage& stage : stages_) {
    std::set<Id> alive;
    for (std::size_t s = stage.begin; s < stage.end; ++s) {
      const Step& step = graph_.steps[s];
      instructions_.push_back(make_instruction(graph_, step, fixed, stage.pieces, has_lanes(stage) ? 1 : threads_));
      for (const auto& operand : instructions_.back().operands) is_read[operand.id] = true;
      alive.insert(step.output);
      for (const Id id : last_uses_[s]) alive.erase(id);
    }
    results_.emplace_back(alive.begin(), alive.end());
  }
  for (Id id = 0; id < fixed.size(); ++id) fixed_.emplace_back(is_read[id] ? fixed[id] : Array());
}

std::vector<Array> Program::fold_constants() {
  std::vector<Array> fixed;
  for (const Tensor& tensor : graph_.given_tensors()) fixed.push_back(tensor.defined() ? tensor.array() : Array());
  for (const Step& step : std::exchange(graph_.steps, {})) {
    if (graph_.variables[step.output].varies) {
      graph_.steps.push_back(step);
      continue;
    }
    std::vector<Array> inputs;
    for (const Id id : step.inputs) inputs.push_back(fixed[id]);
    step.in_layer([&] {
      const Value value = value_of(*step.op, inputs);
      fixed[step.output] = value.output;
      if (step.extra != no_variable) fixed[step.extra] = value.extra;
    });
  }
  return fixed;
}

// A view that has been lent out may write without a trace, so weights are trusted only if none was out since then.
bool Program::is_current() const {
  for (std::size_t i = 0; i < stamps_.size(); ++i) {
    const auto& [weight, version, loans] = stamps_[i];
    const auto& storage = weight.array.storage();
    if (storage->version != version || storage->loans != loans) return false;
    if (Node::lock(graph_.weights[i].second).array().storage() != storage) return false;
  }
  return true;
}

// Whether each thread takes whole pieces. If those do not come out nearly even, all threads work on each op.
bool Program::has_lanes(const Stage& stage) const {
  return stage.pieces > 1 && 4 * stage.pieces >= 3 * threads_ * core::ceil_div(stage.pieces, threads_);
}

void Program::with_workspace(core::Callback<Workspace&> work) const {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Workspace>());
  std::unique_ptr<Workspace> space = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  space->values.resize(graph_.variables.size());
  work(*space);
  lock.lock();
  idle_.push_back(std::move(space));
}

// `own` has the values of this piece, and `whole` those of earlier stages. With one piece, they are the same.
void Program::run_step(std::size_t s, const Workspace& whole, Workspace& own, Index piece, Index pieces) const {
  const Step& step = graph_.steps[s];
  const OpTimer timer(step.name);
  for (const auto& [id, is_cut] : instructions_[s].operands) {
    const Array& given = graph_.variables[id].varies ? whole.values[id] : fixed_[id].array;
    own.operands.push_back(own.values[id].defined() ? own.values[id] : is_cut ? piece_of(given, piece, pieces) : given);
  }
  step.in_layer([&] {
    Value value = instructions_[s].run(own.operands, own);
    own.values[step.output] = std::move(value.output);
    if (step.extra != no_variable) own.values[step.extra] = std::move(value.extra);
  });
  own.operands.clear();
  for (const Id id : last_uses_[s]) own.values[id] = {};
}

void Program::run_in_pieces(std::size_t stage_number, Workspace& whole) const {
  const Stage& stage = stages_[stage_number];
  for (const Id id : results_[stage_number]) {
    const Variable& result = graph_.variables[id];
    whole.values[id] = id == graph_.output ? Array::empty_in_order(result.shape, result.dtype, result.order)
                                           : whole.empty(result.shape, result.dtype, result.order);
  }
  const auto run_pieces = [&](Index first, Index last) {
    const bool was_alone = std::exchange(core::modes().alone, core::modes().alone || has_lanes(stage));
    const core::Finally restore([&] { core::modes().alone = was_alone; });
    with_workspace([&](Workspace& own) {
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

Array Program::run(const Array& x) const {
  Array y;
  with_workspace([&](Workspace& whole) {
    whole.values[input_variable] = x;
    for (std::size_t number = 0; number < stages_.size(); ++number) {
      const Stage& stage = stages_[number];
      if (stage.pieces > 1) run_in_pieces(number, whole);
      for (std::size_t s = stage.begin; s < stage.end && stage.pieces == 1; ++s) run_step(s, whole, whole, 0, 1);
    }
    y = std::exchange(whole.values[graph_.output], {}).in_order(graph_.variables[graph_.output].order);
    whole.values[input_variable] = {};
    if (y.storage().use_count() > 1) y = y.clone();  // The workspace goes on to other calls.
  });
  return y;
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
