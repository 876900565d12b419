#pragma once

#include <tarn/core/simd.hpp>

#include "program.hpp"

namespace tarn::graph {

/// How to run the graphs that are like one that was noted. They may differ from it in their inputs' values, and in
/// their ops' numbers. One thread uses it at a time.
class Plan {
 public:
  /// The first `wait` runs are op by op.
  Plan(const Graph& noted, Index wait);

  /// Whether a graph has the same steps, on variables that lie alike.
  bool fits(const Graph& noted) const;
  /// The outputs of a graph that fits.
  std::vector<Tensor> run(const Graph& noted, Workspaces& workspaces);
  /// Says that the last run was a whole call on x, of a function with this state.
  void remember(const State& state, const Graph& noted, const Array& x);
  /// Whether that function, with this state, would note the same graph for x, and the same weights and numbers.
  bool can_repeat(const State& state, const Array& x) const;
  /// Its result then.
  Tensor repeat(const Array& x, Workspaces& workspaces) const;

  /// What it runs, an op a line.
  const std::shared_ptr<const std::string>& description() const { return description_; }

 private:
  bool has_settings() const { return threads_ == num_threads() && level_ == simd_level(); }
  void make_program(bool fused);
  void take_ops(const Graph& noted);

  Graph pattern_;  // As it was noted, without the inputs' values, and with the ops of the last run.
  Graph graph_;    // What runs.
  std::optional<Program> program_;
  bool is_lowered_ = false;
  State state_;
  Index wait_;
  int threads_ = num_threads();
  std::string level_ = simd_level();
  std::shared_ptr<const std::string> description_;
};

}  // namespace tarn::graph
