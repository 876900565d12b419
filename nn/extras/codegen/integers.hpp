// The nodes of a quantised model in integer arithmetic. What has no such form goes back to floats.
#pragma once

#include "operators.hpp"

namespace tarn::codegen {

/// A tensor of the model. With a scale, the symbol holds integers q, and the values are (q - zero) * scale.
struct Operand {
  bool is_scaled() const { return scale.defined(); }

  Symbol* symbol = nullptr;
  Tensor scale{};  ///< Positive float64s that broadcast.
  Index zero = 0;
  double bound = 0;   ///< No value is further from 0.
  Tensor table{};     ///< If it is there, the symbol holds bytes, and these are the 256 values that they stand for.
  Tensor constant{};  ///< The values, if they are known.
  bool is_weight = false;  ///< Of a quantised layer.
};

/// The values themselves.
Symbol* values_of(const Operand& x);

/// A node's output, or nothing if it has to be worked out from the values. Unless it `becomes_bytes` later, only a
/// layer is worth its rounding: the model's outputs are floats, and one may be far smaller than another.
std::optional<Operand> in_integers(const onnx::Node& node, const std::vector<Operand>& inputs, bool becomes_bytes);

}  // namespace tarn::codegen
