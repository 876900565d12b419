// A graph is a list of ops on numbered variables. tracer.cpp makes one, passes.cpp improves it, and trace.cpp runs it:
// through the tape if gradients are recorded, and else as a Program.
#pragma once

#include <tarn/autograd/trace.hpp>
#include <tarn/core/chain.hpp>
#include <tarn/core/parallel.hpp>

#include "node.hpp"

namespace tarn::graph {

using Id = std::size_t;
constexpr Id no_variable = 0;  ///< Stands for an undefined tensor, such as a missing bias.
constexpr Id input_variable = 1;

/// What is known of a tensor beforehand.
struct Variable {
  Variable() = default;
  explicit Variable(const Tensor& example);
  bool describes(const Tensor& tensor) const;

  Shape shape, strides, order;
  DType dtype = float32;
  bool requires_grad = false;
  bool varies = false;   ///< It depends on the input or on random numbers, and not just on weights and constants.
  bool is_view = false;  ///< Of the first input of its op.
};

/// What a product does to its sums before it leaves them. The step's inputs are then x, the weight, the bias, an
/// addend, a vector for each affine op, and the inputs of the chain but for its first, which is the product.
struct ProductTail {
  static constexpr std::size_t addend = 3, first_vector = 4;
  std::vector<core::Formula> affine{};
  bool relu = false;
  std::vector<core::Chain::Link> chain{};
};

struct Step {
  /// Calls `work`, and gives an error the layer's key.
  void in_layer(core::Callback<> work) const;
  bool changes_inputs() const;

  std::shared_ptr<const Op> op;
  std::vector<Id> inputs;
  Id output = no_variable, extra = no_variable;
  bool records = false;  ///< It was not under NoGrad.
  std::string name{}, layer{};
  std::optional<ProductTail> tail{};  ///< Only a Program can run a step that has one.
};

struct Graph {
  Id add(const Variable& variable);
  /// For each step, the variables that nothing needs after it.
  std::vector<std::vector<Id>> last_uses() const;
  /// The weights and constants at their places among the variables. The other places are undefined.
  std::vector<Tensor> given_tensors() const;
  /// Whether nothing is recorded, and nothing is changed in place.
  bool is_pure() const;
  /// A step as a line of text.
  std::string describe(const Step& step) const;

  std::vector<Variable> variables{Variable()};
  /// The tensors that the function reached by itself, such as weights. If one ends, the graph is out of date.
  std::vector<std::pair<Id, std::weak_ptr<void>>> weights;
  /// Those that it made from plain numbers.
  std::vector<std::pair<Id, Array>> constants;
  std::vector<Step> steps;
  Id output = no_variable;
};

/// One run of a function. If there is no refusal, what the run changed in place has been changed back.
struct Recording {
  Graph graph;
  std::string refusal;
  Tensor result;
};
Recording record_graph(const Trace::Function& function, const Tensor& x);

/// Fuses ops. It needs a SIMD level, and no empty tensors. A pure graph can only be run by a Program afterwards.
void improve(Graph& graph);

}  // namespace tarn::graph
