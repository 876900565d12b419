// A graph is a list of ops on numbered variables. `nn::compile` notes one, fuses it and runs it, and a writer of
// another format reads one from `trace`. It tells the ops apart with `Op::as`, and finds tarn's own in ops/.
#pragma once

#include <tarn/autograd/op.hpp>
#include <tarn/autograd/replay.hpp>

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
  bool is_held = false;   ///< The function still has its memory when the graph has run.
  bool is_saved = false;  ///< An op keeps its memory for the gradient.
};

using OpPtr = std::shared_ptr<const Op>;

struct Step {
  /// Makes a fused op from the ops of its parts.
  using Fuse = std::function<OpPtr(const std::vector<OpPtr>& parts)>;

  bool changes_inputs() const;
  /// The op that `fuse` makes of the parts as they are now.
  OpPtr fused() const;

  OpPtr op;
  std::vector<Id> inputs;
  Id output = no_variable, extra = no_variable;
  bool records = false;  ///< It was not under NoGrad.
  std::shared_ptr<const Scope> layer{};

  // The rest is for plans. A step is either one that was noted, or made of others.
  std::string name{};
  std::string remark{};  ///< Why it is not fused with the ops that use its result.
  std::optional<std::size_t> noted_as{};
  std::vector<Step> parts{};
  Fuse fuse{};
};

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
  std::vector<Id> arguments;  ///< For each of the function's own, the input that has its memory, if any.
};

using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// The ops of function(examples). One that has a formula and is not known is replaced by that. Throws, with the reason,
/// if the function does anything that one graph cannot.
Graph trace(const Function& function, const std::vector<Tensor>& examples, std::function<bool(const Op&)> is_known);

}  // namespace tarn::graph
