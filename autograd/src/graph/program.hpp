#pragma once

#include <tarn/core/simd.hpp>

#include "instructions.hpp"
#include "stages.hpp"

namespace tarn::graph {

/// Runs an improved pure graph on arrays, and knows nothing of the tape. What depends on weights alone is worked out
/// when they change.
class Program {
 public:
  /// It puts the graph's steps in its own order, and must not outlive it.
  explicit Program(Graph& graph);

  /// Says that a step has another op now.
  void forget(std::size_t step) { is_stale_[step] = any_stale_ = true; }
  /// Takes the inputs that do not vary from the graph that was noted.
  void prepare(const Graph& noted);
  /// Those that do vary.
  const std::vector<Id>& data_inputs() const { return data_inputs_; }
  /// The outputs, given a function that has the values of the data inputs.
  std::vector<Tensor> run(const ValueOf& data, Workspaces& workspaces) const;
  std::string describe() const;

 private:
  // An input that does not vary, as it was when it was last used.
  struct Stamp {
    Id id;
    std::uint64_t revision = 0;
  };

  bool follow(Stamp& stamp, const Array& now);
  bool has_lanes(const Stage& stage) const;
  void run_step(std::size_t s, const Workspace& whole, Workspace& own, Index piece, Index pieces) const;
  void run_in_pieces(std::size_t stage_number, Workspace& whole, Workspaces& workspaces) const;

  const Graph& graph_;  // The steps that do not vary come before the first stage.
  int threads_ = num_threads();
  std::vector<Stamp> stamps_;
  std::vector<Id> data_inputs_;
  std::vector<std::optional<Saved>> fixed_;  // By variable: those that do not vary.
  std::vector<Instruction> instructions_;    // By step.
  std::vector<bool> is_stale_, is_output_;   // By step, and by variable.
  bool any_stale_ = true;
  std::vector<std::vector<Id>> last_uses_;
  std::vector<Stage> stages_;
  std::vector<std::vector<Id>> results_;  // What each stage leaves for later.
};

}  // namespace tarn::graph
