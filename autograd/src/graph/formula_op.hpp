// A region as one op, which runs a loop nest each way.
#pragma once

#include <tarn/core/loop_nest.hpp>

#include "region.hpp"

namespace tarn::graph {

/// A region's value and gradients. Their inputs are the region's, then `constants`, the result's gradient, and the
/// result.
struct Expressions {
  /// With the samples cut into so many `parts`.
  explicit Expressions(const Region& region, Index parts = 1);

  core::Expression value, gradients;
  std::vector<Array> constants;
  std::vector<bool> is_needed;  ///< By input: whether the gradients depend on it.
};

struct FormulaOp {
  FormulaOp(std::string names, Region steps) : name(std::move(names)), region(std::move(steps)) {}

  Value value(const Inputs& in) const;
  Reads reads(const Outlines& in) const;
  Grads gradient(const Backprop& b) const;
  /// False for an input that is only compared, or is detached first.
  bool has_gradient_for(std::size_t i) const {
    return i < backward_.outputs().size() && backward_.outputs()[i].defined();
  }

  std::string name;
  Region region;

 private:
  Tensor step_by_step(std::vector<Tensor> values) const;

  Expressions expressions_{region};
  core::LoopNest forward_{std::move(expressions_.value), region.result().dtype()};
  core::LoopNest backward_{std::move(expressions_.gradients), region.result().dtype()};
};

}  // namespace tarn::graph
