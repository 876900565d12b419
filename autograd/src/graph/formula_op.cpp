#include "formula_op.hpp"

#include <tarn/autograd/create.hpp>

namespace tarn::graph {

Value FormulaOp::value(const Inputs& in) const {
  std::vector<Array> inputs;
  for (const Tensor& tensor : in.tensors) inputs.push_back(tensor.array());
  inputs.insert(inputs.end(), expressions_.constants.begin(), expressions_.constants.end());
  return forward_(inputs)[0];
}

Reads FormulaOp::reads(const Outlines& in) const {
  Reads kept{.output = backward_.reads(in.size() + expressions_.constants.size() + 1)};
  kept.all_inputs = in.size() > kept.inputs.size();
  for (std::size_t i = 0; i < std::min(in.size(), kept.inputs.size()); ++i) kept.inputs[i] = expressions_.is_needed[i];
  return kept;
}

Grads FormulaOp::gradient(const Backprop& b) const {
  if (b.creates_graph()) return b.through([this](const Grads& inputs) { return step_by_step(inputs); }, b.grad);
  std::vector<Array> inputs;
  for (std::size_t i = 0; i < region.inputs.size(); ++i)
    inputs.push_back(backward_.reads(i) ? b.input(i).array() : Array());
  inputs.insert(inputs.end(), expressions_.constants.begin(), expressions_.constants.end());
  inputs.push_back(b.grad.array());
  if (backward_.reads(inputs.size())) inputs.push_back(b.output().array());
  Grads grads;
  for (const Array& grad : backward_(std::move(inputs))) grads.emplace_back(grad);
  return grads;
}

// No gradient depends on an input that was not kept.
Tensor FormulaOp::step_by_step(std::vector<Tensor> values) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].defined()) values[i] = zeros({}, region.variables[i].dtype()).expand(region.variables[i].shape());
  }
  for (const Region::Member& member : region.members) {
    std::vector<Tensor> operands;
    for (const std::size_t operand : member.operands) operands.push_back(values[operand]);
    const core::ModesScope scope;
    core::modes().record = member.records;
    values.push_back(detail::apply_noted(member.op, {operands}));
  }
  return values.back();
}

}  // namespace tarn::graph
