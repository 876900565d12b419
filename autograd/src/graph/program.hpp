#pragma once

#include "instructions.hpp"
#include "node.hpp"
#include "stages.hpp"

namespace tarn::graph {

/// Runs a graph, which must outlive it.
class Program {
 public:
  /// Plainly, each step is its op, which goes on the tape if need be. A pure graph that has been fused is `lowered`:
  /// what depends on weights alone is worked out only when they change, common ops become kernels with their weights
  /// packed, and a few samples at a time go through many steps. That puts the graph's steps in another order.
  Program(Graph& graph, bool lowered);

  /// Says that a step has another op now.
  void forget(std::size_t step) { is_stale_[step] = any_stale_ = true; }
  /// The outputs, for the inputs of the graph that was noted.
  std::vector<Tensor> run(const Graph& noted, Workspaces& workspaces);
  /// The inputs that are read anew in each run.
  const std::vector<Id>& data_inputs() const { return data_inputs_; }
  /// Another run, in which only those have changed.
  std::vector<Tensor> run_again(const std::function<Tensor(Id)>& data, Workspaces& workspaces) const;
  /// What it runs, a step a line.
  std::string describe() const;

 private:
  // An input that does not vary, as it was when it was last used.
  struct Stamp {
    Id id;
    std::uint64_t revision = 0;
  };

  bool follow(Stamp& stamp, const Array& now);
  void prepare(const Graph& noted);
  Array fixed(Id id) const { return fixed_[id] ? fixed_[id]->array() : Array(); }
  bool splits_among_threads(const Stage& stage) const;
  Tensor as_noted(Id id, const Tensor& value) const;
  void run_op(std::size_t s, Workspace& space) const;
  bool can_join(std::size_t s, std::size_t first) const;
  void gather(std::size_t s, const Workspace& whole, Workspace& own, Index part, Index parts) const;
  Array output_for(std::size_t s, Workspace& space, bool is_whole) const;
  void run_products(std::size_t first, std::size_t end, Workspace& space) const;
  void run_stage(const Stage& stage, const Workspace& whole, Workspace& own, Index part) const;
  void run_in_micro_batches(std::size_t stage_number, Workspace& whole, Workspaces& workspaces) const;

  const Graph& graph_;  // The steps that are worked out beforehand come before the first stage.
  bool lowered_;
  int threads_ = num_threads();
  std::vector<Stamp> stamps_;
  std::vector<Id> data_inputs_;
  std::vector<std::optional<Saved>> fixed_;  // By variable: those that do not vary.
  std::vector<Instruction> instructions_;    // By step.
  std::vector<bool> is_stale_;               // By step.
  std::vector<bool> joins_;                  // By step: it runs on each block of the one before, as that is made.
  std::vector<std::string> run_names_;       // By step: its name, and those of the steps that join it.
  bool any_stale_ = true;
  std::vector<std::vector<Id>> last_uses_;
  std::vector<Stage> stages_;
  std::vector<std::vector<Id>> results_;  // What each stage leaves for later.
};

}  // namespace tarn::graph
