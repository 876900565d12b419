// From the nodes that the ONNX writer makes to symbols.
#pragma once

#include "../onnx/model.hpp"
#include "symbols.hpp"

namespace tarn::codegen {

/// A node with its inputs. One that is left out is null.
struct Call {
  Symbol* operator[](std::size_t i) const { return i < inputs.size() ? inputs[i] : nullptr; }
  /// The values of an input that is a constant.
  const Tensor& values(std::size_t i) const;
  onnx::Ints ints(std::size_t i) const { return values(i).to_vector<Index>(); }
  template <class T>
  T get(const char* name, const T& otherwise) const {
    return onnx::attribute_of(node, name, otherwise);
  }
  /// The attribute `axis`, counted from the first input's first.
  int axis(Index otherwise) const { return core::wrap_axis(node.op, get("axis", otherwise), inputs[0]->shape); }

  const onnx::Node& node;
  Symbols inputs;
  std::vector<Tensor> constants;  ///< Undefined for the other inputs.
};

/// The node's outputs. Throws if C has no form for it.
Symbols translate(const Call& call);
/// Whether each output is a function of the inputs at its position.
bool is_elementwise(const onnx::Node& node);

/// For an operator that takes a sum or a mean: the sums, and the factors that turn them into its result.
struct Sums {
  Symbol* sums = nullptr;  ///< Null for any other operator.
  Tensor factors{};
};
Sums sums_for(const Call& in);

/// Adds the symbols of a model. Its inputs and its outputs each lie one after another. Gives the outputs' shapes.
std::vector<Shape> translate(const onnx::Model& model, SymbolTable& table);

}  // namespace tarn::codegen
