#pragma once

#include <mutex>

#include "instructions.hpp"
#include "stages.hpp"

namespace tarn::graph {

/// An improved pure graph, made ready for the weights as they are now. It runs on arrays, and knows nothing of the
/// tape.
class Program {
 public:
  explicit Program(const Graph& graph);

  /// False once a weight has changed.
  bool is_current() const;
  /// Many threads may call it at once.
  Array run(const Array& x) const;
  std::string describe() const;

 private:
  struct Stamp {
    Saved weight;
    std::uint64_t version, loans;
  };

  std::vector<Array> fold_constants();
  bool has_lanes(const Stage& stage) const;
  void run_step(std::size_t s, const Workspace& whole, Workspace& own, Index piece, Index pieces) const;
  void run_in_pieces(std::size_t stage_number, Workspace& whole) const;
  void with_workspace(core::Callback<Workspace&> work) const;

  Graph graph_;  // Only the steps that vary are left.
  int threads_ = num_threads();
  std::vector<Stamp> stamps_;  // One for each of the graph's weights.
  std::vector<Saved> fixed_;   // By variable: those that do not vary, if an instruction reads them.
  std::vector<Instruction> instructions_;
  std::vector<std::vector<Id>> last_uses_;
  std::vector<Stage> stages_;
  std::vector<std::vector<Id>> results_;  // What each stage leaves for later.

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace tarn::graph
