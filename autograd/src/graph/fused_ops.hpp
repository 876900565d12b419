// Ops that stand for several. Under create_graph, their gradients go through the plain ops again.
#pragma once

#include <tarn/autograd/graph.hpp>
#include <tarn/autograd/ops/convolution.hpp>
#include <tarn/autograd/ops/linear.hpp>
#include <tarn/autograd/ops/norms.hpp>
#include <tarn/autograd/ops/pooling.hpp>
#include <tarn/autograd/ops/views.hpp>

#include "formula_op.hpp"

namespace tarn::graph {

using namespace ops;

template <class Definition>
OpPtr as_op(Definition definition) {
  return std::make_shared<detail::OpFrom<Definition>>(std::move(definition));
}

/// A convolution or a linear layer, and what it does to its sums before it leaves them. It must be lowered. Its
/// inputs are x, the weight, the bias, an addend, a vector for each affine op, and the inputs of the formula, where
/// the product itself has `no_variable`.
struct FusedProduct {
  static constexpr const char* name = "product";
  static constexpr std::size_t addend = 3, first_vector = 4;
  std::shared_ptr<const Op> product{};
  std::vector<core::Formula> affine{};
  bool relu = false;
  OpPtr afterwards{};  ///< An elementwise FormulaOp, if any.

  std::size_t first_of_formula() const { return first_vector + affine.size(); }
  [[noreturn]] static Value value(const Inputs&) { fail(name, ": it runs only as a kernel"); }
};

/// activation(norm(x) + addend), where either may be missing. The addend comes after the norm's five inputs.
struct NormWithTail {
  static constexpr std::size_t x = 0, weight = 1, bias = 2, addend = 5;
  std::string name;
  ChannelNorm norm;
  std::optional<core::Formula> activation;

  Value value(const Inputs& in) const;
  Reads reads(const Outlines&) const;
  Grads gradient(const Backprop& b) const;
  Grads gradient_in_ops(const Backprop& b, const core::Normalizer& normalizer) const;
  bool changes(std::size_t i) const { return norm.changes(i); }
  Samples samples(int rank) const { return norm.samples(rank) == Samples::mixed ? Samples::mixed : Samples::broadcast; }
};

/// max_pool(norm(x)). While all scales are positive it pools first, and the norm's output is never stored.
struct NormAndPool {
  std::string name;
  ChannelNorm norm;
  MaxPoolOp pool;

  Value value(const Inputs& in) const;
  static Reads reads(const Outlines&) { return {.inputs = {true, true}}; }
  Grads gradient(const Backprop& b) const;
  bool changes(std::size_t i) const { return norm.changes(i); }
  Samples samples(int rank) const { return norm.samples(rank); }
};

/// max_pool(relu(x)). It pools first, so that the ReLU has fewer elements to work on, and x need not be kept.
struct ReluAndPool {
  std::string name;
  MaxPoolOp pool;

  Value value(const Inputs& in) const;
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const;
  static Samples samples(int) { return Samples::first_input; }
};

/// convolution(activation(norm(x))). What lies between is never stored: each pass of the convolution works it out for a
/// block at a time. The weight and the bias come after the norm's five inputs.
struct NormAndConvolve {
  static constexpr std::size_t x = 0, norm_weight = 1, norm_bias = 2, weight = 5, bias = 6;
  std::string name;
  ChannelNorm norm;
  std::optional<core::Formula> activation;
  Convolve convolution;

  Value value(const Inputs& in) const;
  Reads reads(const Outlines&) const;
  Grads gradient(const Backprop& b) const;
  Grads gradient_in_ops(const Backprop& b, const core::Normalizer& normalizer) const;
  bool changes(std::size_t i) const { return norm.changes(i); }
};

}  // namespace tarn::graph
