// Adds nodes to a Model, in expressions that read like those on tensors.
#pragma once

#include <tarn/autograd/graph.hpp>

#include <set>

#include "../model.hpp"

namespace tarn::onnx {

/// It has LayerNormalization, and the runtimes of several years read it.
constexpr Index written_opset = 17;

class Builder;

/// A tensor in the graph.
struct Wire {
  bool defined() const { return graph != nullptr; }
  /// A constant of this one's dtype.
  Wire number(double value) const;
  /// The output of a node with this as its first input, and this one's dtype.
  Wire into(const std::string& op, const std::vector<Wire>& more = {}, const Attributes& attributes = {}) const;
  /// The same tensor, for a node whose output has another dtype than its first input.
  Wire known_as(DType real) const { return {graph, name, real}; }
  Wire to(DType target) const;
  Wire reshape(const Shape& shape) const;
  Wire expand(const Shape& shape) const;
  Wire permute(const Shape& axes) const;
  Wire slice(Index axis, Index start, Index stop, Index step = 1) const;
  /// `op` is such as ReduceMax.
  Wire reduce(const std::string& op, const Shape& axes, bool keepdim) const;

  Builder* graph = nullptr;
  std::string name{};
  DType dtype = float32;
};

Wire operator+(const Wire& x, const Wire& y);
Wire operator-(const Wire& x, const Wire& y);
Wire operator*(const Wire& x, const Wire& y);
Wire operator/(const Wire& x, const Wire& y);
Wire operator+(const Wire& x, double y);
Wire operator*(const Wire& x, double y);
Wire power_of(const Wire& x, double exponent);
Wire choose(const Wire& condition, const Wire& yes, const Wire& no);

/// Cuts each axis along which all is the same to size 1.
Tensor without_repeats(Tensor values);

class Builder {
 public:
  Builder() { model.opset = written_opset; }

  /// One wire for each output.
  std::vector<Wire> add(const std::string& op, const std::vector<Wire>& inputs, const Attributes& attributes,
                        const std::vector<DType>& outputs);
  Wire constant(const Tensor& value, const std::string& name = "");
  Wire integers(const Ints& values);
  Wire weight(const std::string& key, const Tensor& value);
  /// The wanted name, or that with a number.
  std::string new_name(const std::string& wanted);

  Model model;
  std::string layer;  ///< The key of the one whose nodes are being added.
  std::set<std::string> notes;
  bool any_size = false;  ///< Prefer the forms that hold at any height and width.
  bool is_for_c = false;  ///< Prefer tables of positions to Resize.

 private:
  std::map<std::string, Index> uses_;
};

/// One op of a trace, with its inputs in the graph.
struct TracedOp {
  /// An outline.
  const Array& input(std::size_t i) const { return trace.variables[step.inputs[i]].array; }
  const Shape& input_shape(std::size_t i = 0) const { return input(i).shape(); }
  const Shape& shape() const { return trace.variables[step.output].shape(); }
  DType dtype() const { return trace.variables[step.output].dtype(); }
  bool wants_indices() const { return step.extra != graph::no_variable; }

  const graph::Graph& trace;
  const graph::Step& step;
  Builder& graph;
  std::vector<Wire> in;
  Tensor samples;  ///< For fractional pooling: its second input, unless that is drawn at random.
};

/// How one kind of op is written.
struct Rule {
  bool (*applies)(const Op& op);
  std::function<std::vector<Wire>(const TracedOp& op)> translate;
};

/// The function is for the struct that it takes, and gives a wire or several.
template <class Result, class Definition>
Rule rule(Result (*write)(const TracedOp&, const Definition&)) {
  return {[](const Op& op) { return op.as<Definition>() != nullptr; },
          [write](const TracedOp& op) { return std::vector<Wire>{write(op, *op.step.op->as<Definition>())}; }};
}

/// Those of convolution, pooling and resampling.
std::vector<Rule> rules_for_windows();
/// Whether there is a rule for the op.
bool has_operator(const Op& op);
/// The output and, if they are wanted, max pooling's indices. The output is undefined for an op that has no ONNX.
std::vector<Wire> translate(const TracedOp& op);
Wire translate_formula(const core::Formula& formula, const Wire& x, const Wire& y);

inline Ints ints_of(const Shape& values) { return {values.begin(), values.end()}; }

}  // namespace tarn::onnx
