// A graph is a list of ops on numbered variables. capture.cpp makes one, passes.cpp improves it, and plan.cpp runs it:
// through the tape if gradients are recorded, and else as a Program.
#pragma once

#include <tarn/autograd/replay.hpp>

#include "node.hpp"

namespace tarn::graph {

using Id = std::size_t;
constexpr Id no_variable = 0;  ///< Stands for an undefined tensor, such as a missing bias.

struct Variable {
  const Shape& shape() const { return array.shape(); }
  DType dtype() const { return array.dtype(); }
  Index bytes() const { return array.numel() * size_of(dtype()); }
  Shape order() const { return array.memory_order(); }

  Array array{};                 ///< The values of an input, and else an outline.
  std::shared_ptr<Node> node{};  ///< The history of an input.
  Id base = no_variable;         ///< The one whose memory it is a view of, or itself.
  bool is_input = false, requires_grad = false;
  bool varies = false;    ///< It depends on the call's data or on random numbers, and not just on weights and numbers.
  bool is_saved = false;  ///< An op keeps its memory for the gradient.
};

using OpPtr = std::shared_ptr<const Op>;

struct Step {
  /// Makes a fused op from the ops of its parts.
  using Fuse = std::function<OpPtr(const std::vector<OpPtr>& parts)>;

  bool changes_inputs() const;

  OpPtr op;
  std::vector<Id> inputs;
  Id output = no_variable, extra = no_variable;
  bool records = false;  ///< It was not under NoGrad.
  std::shared_ptr<const Scope> layer{};

  // The rest is for plans. A step is either one that was noted, or made of others.
  std::string name{};
  std::optional<std::size_t> noted_as{};
  std::vector<Step> parts{};
  Fuse fuse{};
};

inline std::vector<OpPtr> ops_of(const std::vector<Step>& steps) {
  std::vector<OpPtr> ops(steps.size());
  std::transform(steps.begin(), steps.end(), ops.begin(), [](const Step& step) { return step.op; });
  return ops;
}

struct Graph {
  /// Adds a variable that has memory of its own.
  Id add(Variable&& variable) {
    variable.base = variables.size();
    return variables.emplace_back(std::move(variable)).base;
  }
  /// For each step, the variables that nothing needs after it.
  std::vector<std::vector<Id>> last_uses() const;
  /// Drops the steps that neither lead to an output nor change an input.
  void drop_unused();
  /// Whether nothing is recorded, and nothing is changed in place.
  bool is_pure() const;
  /// A step as a line of text.
  std::string describe(const Step& step) const;

  std::vector<Variable> variables{Variable()};
  std::vector<Step> steps;
  std::vector<Id> outputs;
  Id argument = no_variable;  ///< The input that has the memory of the function's own.
};

/// Runs steps one by one, and puts them on the tape.
class TapeRunner {
 public:
  /// It takes the values of this graph's inputs. The steps may be those of an improved one, with `variables` in all.
  TapeRunner(const Graph& noted, std::size_t variables);

  /// Runs all steps of a graph.
  void run(const Graph& graph, const std::vector<std::vector<Id>>& last_uses);
  void run(const Graph& graph, const Step& step);
  std::vector<Tensor> outputs(const Graph& graph) const;

  std::vector<Tensor> values;  ///< By variable.

 private:
  void copy_what_could_change(const Graph& graph, const Step& step);

  std::vector<bool> is_visible_;  // By variable: the function can reach its memory.
  std::vector<Tensor> operands_;
};

/// Fuses ops. A pure graph can only be run by a Program afterwards.
void improve(Graph& graph);
/// Whether `improve` and a Program treat two ops alike, given inputs that lie alike. `rank` is that of the first.
bool fuse_alike(const Op& a, const Op& b, int rank);

}  // namespace tarn::graph
